# A CI build: fetch one repository, and install just what is pinned.
#   GH_TOKEN=... outgate run --policy examples/ci-build.yaml -- ./build
version: 1

credentials:
  github: {provider: github}

allow:
  - git: github.com/acme/app
  - {packages: pypi, lockfile: requirements.txt}

limits:
  upload: 5MB
  denials: 20
