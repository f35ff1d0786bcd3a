# The command can change its project, temporary folders and tools' caches, and nothing else. It cannot read your
# credentials, or leave something that git or a shell will run outside.
files:
  read_only:
    - /
    - "~"
    # Run without being asked by an agent, an editor or direnv.
    - .claude
    - .mcp.json
    - .codex
    - .gemini
    - .opencode
    - opencode.json
    - opencode.jsonc
    - .cursor
    - .vscode
    - .envrc
    - ~/.cache/p10k-*  # Read by zsh at its start.
  writable:
    - .
    - /tmp
    - /var/tmp
    - /dev/shm
    - $TMPDIR
    - ~/.cache/
    - ~/.npm/
    - ~/.local/share/pnpm/store/
    - ~/.yarn/berry/
    - ~/.bun/install/cache/
    - ~/.cargo/registry/
    - ~/.cargo/git/
    - ~/go/pkg/
    - ~/.m2/repository/
    - ~/.gradle/caches/
    - ~/.gradle/wrapper/
    - ~/.bundle/cache/
  scratch: [~/.cargo/.package-cache, ~/.gradle/daemon/, ~/.gradle/native/, ~/.local/share/uv/tools/]
  redact: [~/.npmrc]
  hide:
    - ~/.ssh
    - ~/.gnupg
    - ~/.aws
    - ~/.azure
    - ~/.kube
    - ~/.docker/config.json
    - ~/.config/containers/auth.json
    - ~/.config/gcloud
    - ~/.config/gh
    - ~/.config/glab-cli
    - ~/.config/hub
    - ~/.config/github-copilot
    - ~/.config/op
    - ~/.config/rclone
    - ~/.config/sops
    - ~/.config/git/credentials
    - ~/.git-credentials
    - ~/.git-credential-cache
    - ~/.cache/git/credential
    - ~/.netrc
    - ~/.pypirc
    - ~/.pgpass
    - ~/.vault-token
    - ~/.password-store
    - ~/.cargo/credentials
    - ~/.cargo/credentials.toml
    - ~/.gem/credentials
    - ~/.terraform.d/credentials.tfrc.json
    - ~/.cache/huggingface/token
    - ~/.cache/huggingface/stored_tokens
    - ~/.local/share/keyrings
    - ~/.local/share/kwalletd
    - ~/.mozilla
    - ~/.config/chromium
    - ~/.config/google-chrome
    - ~/.bash_history
    - ~/.zsh_history
    - ~/.local/share/fish/fish_history
    # Agents' logins. An agent's own profile puts its own back, with placeholders.
    - ~/.claude/.credentials.json
    - ~/.codex/auth.json
    - ~/.gemini/oauth_creds.json
    - ~/.local/share/opencode/auth.json
    # Sockets through which a command can be typed into a terminal, a display or an editor.
    - $XDG_RUNTIME_DIR
    - /run/user/$UID
    - /tmp/tmux-$UID/
    - $TMUX_TMPDIR/tmux-$UID
    - /run/screen
    - ~/.screen
    - /tmp/zellij-$UID
    - /tmp/.X11-unix
    - /tmp/.ICE-unix
    - ~/.Xauthority
    - /tmp/vscode-*.sock
    - /tmp/emacs$UID
    - /tmp/nvim.*
    - /tmp/ssh-*
  guard_git: true

scan: {secrets: report}

environment:
  set: {UV_LINK_MODE: copy}  # No hard link can lead from the cache to the project.
  remove: ["*_TOKEN", "*_TOKEN_*", "*AUTHTOKEN", "*SECRET*", "*PASSWORD*", "*PASSWD*", "*PASSPHRASE*", "*_KEY", "*_APIKEY",
           "*_KEY_ID", "*_PAT", "*_CREDENTIALS", "*_DSN", DATABASE_URL, TMUX, STY, DISPLAY, WAYLAND_DISPLAY, SSH_AUTH_SOCK]
