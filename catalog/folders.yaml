# Folders that a variable can move. A path under `files` that starts with one also stands for the moved place.
folders:
  ~/.config: $XDG_CONFIG_HOME
  ~/.local/share: $XDG_DATA_HOME
  ~/.local/state: $XDG_STATE_HOME
  ~/.cache: $XDG_CACHE_HOME
  ~/.config/gh: $GH_CONFIG_DIR
  ~/.config/glab-cli: $GLAB_CONFIG_DIR
  ~/.config/gcloud: $CLOUDSDK_CONFIG
  ~/.cache/huggingface: $HF_HOME
  ~/.aws/credentials: $AWS_SHARED_CREDENTIALS_FILE
  ~/.azure: $AZURE_CONFIG_DIR
  ~/.docker: $DOCKER_CONFIG
  ~/.gnupg: $GNUPGHOME
  ~/.password-store: $PASSWORD_STORE_DIR
  ~/.npmrc: $NPM_CONFIG_USERCONFIG
  ~/.cargo: $CARGO_HOME
  ~/.gradle: $GRADLE_USER_HOME
  ~/go: $GOPATH
  ~/.claude: $CLAUDE_CONFIG_DIR
  ~/.claude.json: $CLAUDE_CONFIG_DIR/.claude.json
  ~/.codex: $CODEX_HOME
  ~/.gemini: $GEMINI_CLI_HOME/.gemini
