//! The names that are protected unless the settings say otherwise. `docs/protection.md` repeats them.

/// Each list that protects a name. A name that none of these matches is not tried against any default list.
pub(super) const LISTS: [&[&str]; 5] = [HIDDEN, KEY_FILES, MASKED, READ_ONLY, ASK];

/// Files that hold little but credentials.
#[rustfmt::skip]
pub(super) const HIDDEN: &[&str] = &[
    // Variables and frameworks
    ".env*", "*.env", ".flaskenv", ".dev.vars*", ".secrets", "secrets.json", "secrets.toml", "secrets.yaml",
    "secrets.yml", "credentials.json", "credentials.toml", ".credentials", ".credentials.json", ".kamal/secrets*",
    "wp-config.php", "local.settings.json", ".microsoft/usersecrets", "*.publishsettings", ".sentryclirc",
    "sentrycli.ini", ".expo/state.json", ".clasprc.json", ".htpasswd",
    // Keys and key stores
    ".ssh", ".gnupg", "id_rsa", "id_dsa", "id_ecdsa*", "id_ed25519*", "ssh_host_*_key", "*.p8", "*.p12", "*.pfx",
    "*.ppk", "*.jks", "*.keystore", "*.keytab", "*.kdbx", "secring.gpg", "sops/age", ".password-store",
    "Library/Keychains", ".local/share/keyrings", ".local/share/kwalletd", ".local/share/python_keyring",
    "key.properties", "keystore.properties", "wallet.dat", ".electrum", ".foundry/keystores", ".config/solana",
    ".config/op", ".op", ".doppler",
    // Git and its hosts
    ".netrc", "_netrc", ".authinfo", ".git-credentials", ".config/git/credentials", ".gcm/store", ".git/git-crypt",
    "gh/hosts.yml", "glab-cli/config.yml", ".config/hub", ".subversion/auth",
    // Package registries
    ".pypirc", "pypoetry/auth.toml", ".cargo/credentials", ".gem/credentials", "share/gem/credentials",
    ".m2/settings-security*.xml", "hex.config", "pub-credentials.json", "pub-tokens.json", ".composer/auth.json",
    "composer/auth.json", "pnpm/auth.ini", ".lein/credentials.clj*", ".lein/profiles.clj", "sonatype_credentials",
    ".anaconda/keyring", "anaconda-client/tokens", "binstar/*.token",
    // Databases
    ".pgpass", "pgpass.conf", ".pg_service.conf", ".my.cnf", ".mylogin.cnf", ".mongorc.js", ".mongoshrc.js",
    ".dbeaver/credentials-config.json", ".snowflake", ".config/snowflake", ".cache/snowflake",
    "Application Support/snowflake", ".snowsql", ".dbt/profiles.yml",
    // Clouds and infrastructure
    ".aws", "*accessKeys.csv", "credentials.csv", "*_credentials.csv", "rootkey.csv", ".azure", ".oci",
    ".config/gcloud", "*application_default_credentials.json", "client_secret*.json", "gha-creds-*.json", ".boto",
    "boto.cfg", ".s3cfg", ".passwd-s3fs", "passwd-s3fs", "rclone.conf", ".rclone.conf", ".kube", "kubeconfig",
    "*.kubeconfig", "kubeconfig.yaml", "kubeconfig.yml", ".docker/config.json", ".dockercfg", "helm/registry",
    "helm/repositories.yaml", "*.tfstate", "*.tfstate.*", ".terraformrc", "terraform.rc", "credentials.tfrc.json",
    ".vault-token", ".vault_pass*", ".vault-pass*", "doctl/config.yaml", ".fly/config.yml", ".netlify/config.json",
    ".config/netlify", "Library/Preferences/netlify", ".wrangler/config", "firebase-tools.json", ".databrickscfg",
    ".databricks/token-cache.json", "kaggle.json", ".kaggle/access_token", "huggingface/token",
    "huggingface/stored_tokens", ".huggingface/token", ".config/stripe", ".supabase/access-token",
    ".railway/config*.json", ".cloudflared/*.json", ".cloudflared/*.pem", ".cloudflared/*token*", ".modal.toml",
    "hcloud/cli.toml", "scw/config.yaml", ".config/linode-cli", ".config/argocd", ".argocd/config", ".config/circleci",
    ".circleci/cli.yml", "configstore/snyk.json", ".twilio-cli",
    // Agents' sign-ins
    ".codex/auth.json", "opencode/auth.json", "oauth_creds.json", "mcp-oauth-tokens.json", "mcp-auth.json", ".mcp-auth",
    ".config/github-copilot", "state.vscdb", "gemini-credentials.json", "a2a-oauth-tokens.json",
    ".copilot/mcp-oauth-config", ".copilot/mcp-secrets", "amazon-q/data.sqlite3*", "io.datasette.llm/keys.json",
    // Histories and browsers
    ".bash_history", ".zsh_history", ".zhistory", ".sh_history", "fish_history", "ConsoleHost_history.txt",
    ".psql_history", ".mysql_history", ".sqlite_history", ".rediscli_history", ".dbshell", ".python_history",
    ".node_repl_history", ".irb_history", "mongosh_repl_history", ".local/share/atuin", "Login Data", "logins.json",
    "key4.db", "cookies.sqlite", ".mozilla", ".config/google-chrome*", ".config/chromium",
    "Application Support/Google/Chrome*", "Application Support/Chromium", "playwright/.auth",
];

/// Endings that private keys share with certificates and slide decks. Such a file is hidden unless it shows itself
/// to be one of those.
#[rustfmt::skip]
pub(super) const KEY_FILES: &[&str] = &[
    "*.pem", "*.key",
];

/// A file with one of these after a protected name holds the same secrets.
pub(super) const BACKUP_ENDINGS: &[&str] = &["~", ".bak", ".backup", ".old", ".orig", ".save"];

/// Templates, public halves and source code, which the lists of secrets would catch by their names.
#[rustfmt::skip]
pub(super) const ORDINARY: &[&str] = &[
    "*.pub", "*.example", "*.sample", "*.template", "*.tmpl", "*.tpl", "*.dist", ".env*example*", ".env*sample*",
    ".env*template*", ".env.defaults", ".env.schema", ".env*.md", ".env*.d.ts", ".envoy*", "*example.env",
    "*sample.env", "*template.env", ".xcode.env", "templates/secrets.yaml", ".environment?*",
    "id_*.{c,go,h,java,js,md,py,rb,rs,ts}",
    "{locale,locales,i18n,lang,messages,translations}/**/auth.json",
];

/// Settings that a tool may need to read, and that often hold a credential among them.
#[rustfmt::skip]
pub(super) const MASKED: &[&str] = &[
    // Git
    "*.git/config", ".git/config.worktree", ".git/modules/**/config", ".gitconfig", ".config/git/config", ".gitmodules",
    ".hgrc", ".hg/hgrc",
    // Package managers
    ".npmrc", "pnpm/rc", ".yarnrc", ".yarnrc.yml", "bunfig.toml", ".bunfig.toml", "pip.conf", "pip.ini", "uv.toml",
    ".condarc", "condarc", "condarc.d", ".gemrc", ".bundle/config", ".cargo/config", ".cargo/config.toml",
    ".m2/settings.xml", ".mvn/settings.xml", "gradle.properties", "local.properties", "nuget.config",
    // Services and infrastructure
    "sentry.properties", "*.tfvars", "*.tfvars.json", "ngrok.yml", ".cloudflared/config.*",
    ".dbeaver/data-sources*.json", "auth.json", "token.json",
    // Agents' settings
    ".mcp.json", "mcp.json", "mcp_config.json", "*mcp_settings.json", ".claude.json", ".claude.json.*",
    ".claude/settings*.json", "claude_desktop_config.json", ".codex/config.toml", ".gemini/settings.json",
    ".qwen/settings.json", ".continue/config.*", ".copilot/config.json", ".copilot/mcp-config.json",
    ".copilot/providers.json", ".vscode/settings.json", "Code/User/settings.json", ".zed/settings.json",
    ".config/zed/settings.json", "opencode.json", "opencode.jsonc", "crush.json", ".crush.json", ".crushrc", "crushrc",
    "kilo.json", "kilo.jsonc", ".aider.conf.yml", "goose/config.yaml",
    // Start-up files
    ".Renviron", ".profile", ".bashrc", ".bash_profile", ".zshrc", ".zshenv", ".zprofile", "config.fish",
];

/// Git's own files, and those by which the commonest agents start their servers.
#[rustfmt::skip]
pub(super) const READ_ONLY: &[&str] = &[
    ".git", ".mcp.json", ".claude", ".claude.json", "claude_desktop_config.json", ".codex", ".continue", ".cursor",
    ".gemini", ".vscode", ".windsurf", ".zed",
];

/// Files that steer an agent, or that run without anybody asking for a build.
#[rustfmt::skip]
pub(super) const ASK: &[&str] = &[
    // Instructions for agents
    "AGENT.md", "AGENTS.md", "AGENTS.*.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md", "QWEN.md", "CRUSH.md",
    "CRUSH.local.md", "WARP.md", "AmazonQ.md", "replit.md", "SKILL.md", ".rules", ".cursorrules", ".windsurfrules",
    ".clinerules", ".roorules*", ".roomodes", ".kilocodemodes", ".kilocoderules*", ".goosehints", ".continuerules",
    ".augment-guidelines", ".github/copilot-instructions.md", ".github/instructions", ".github/prompts",
    ".github/agents", ".github/chatmodes", ".github/skills", ".gitlab/duo", "Cline/Rules", "Cline/Workflows",
    ".coderabbit.*",
    // Agents' settings
    "mcp.json", "mcp_config.json", "*mcp_settings.json", "opencode.json", "opencode.jsonc", "crush.json", ".crush.json",
    ".crushrc", "crushrc", "kilo.json", "kilo.jsonc", "gemini-extension.json", "qwen-extension.json",
    "hooks/hooks.json", ".lsp.json", ".github/lsp.json", ".github/copilot", ".github/extensions", "Cline/Hooks",
    "Cline/Plugins", ".aider.conf.yml", ".aider.model.settings.yml", ".continuerc.json", ".agent", ".agents",
    ".aiassistant", ".amazonq", ".amp", ".augment", ".claude-plugin", ".cline", ".codeium", ".copilot", ".crush",
    ".devin", ".factory", ".goose", ".grok", ".junie", ".kilo", ".kilocode", ".kimi-code", ".kiro", ".opencode",
    ".openhands", ".pi", ".plugin", ".qwen", ".roo", ".rovodev", ".trae", ".vibe", ".warp", ".config/amp",
    ".config/agents", ".config/crush", ".config/devin", ".config/goose", ".config/kilo", ".config/opencode",
    ".config/zed", ".cursorignore", ".geminiignore", ".clineignore", ".rooignore", ".aiderignore", ".codeiumignore",
    ".aiignore", ".aiexclude", ".augmentignore", ".crushignore", ".gooseignore", ".kilocodeignore", ".qwenignore",
    ".warpindexingignore",
    // Hooks
    ".github/hooks", ".husky", ".huskyrc*", ".config/husky", ".cargo-husky", ".githooks", ".git-hooks",
    ".pre-commit-config.yaml", ".pre-commit-config.yml", "prek.toml", "hk.pkl", "hk.local.pkl", ".hkrc.pkl",
    ".config/hk", "lefthook.*", ".lefthook*", "lefthook-local.*", ".overcommit.yml", ".local-overcommit.yml",
    ".simple-git-hooks.*", "simple-git-hooks.{js,cjs,mjs,json}", ".lintstagedrc*", "lint-staged.config.*",
    "husky.config.*", "captainhook.json", "grumphp.yml", "*.git/hooks", ".gitconfig", ".config/git", ".hgrc",
    ".hg/hgrc*", ".config/hg", "mercurial.ini",
    // Continuous integration
    ".github/workflows", ".github/actions", ".gitea/workflows", ".forgejo/workflows", "*.gitlab-ci.yml", ".gitlab/ci",
    ".circleci", ".buildkite", "buildkite.{yml,yaml,json}", "buildkite/pipeline.{yml,yaml,json}", ".travis.yml",
    "Jenkinsfile", "azure-pipelines.yml", "azure-pipelines.yaml", ".azure-pipelines", "bitbucket-pipelines.yml",
    ".drone.yml", ".drone.yaml", ".drone.jsonnet", ".drone.star", ".woodpecker*", "appveyor.yml", ".appveyor.yml",
    ".cirrus.yml", ".cirrus.star", ".semaphore", ".teamcity", ".tekton", "cloudbuild.yaml", "cloudbuild.yml",
    "cloudbuild.json", "buildspec.yml", "buildspec.yaml", "codemagic.yaml", ".readthedocs.yaml", ".readthedocs.yml",
    // Development environments and editors
    ".devcontainer", ".devcontainer.json", ".gitpod.yml", ".gitpod", ".ona", ".replit", "replit.nix", ".idx",
    ".codesandbox", "devfile.yaml", ".devfile.yaml", "mise.toml", ".mise.toml", "mise.*.toml", ".mise.*.toml", ".mise",
    ".config/mise", "mise/config*.toml", ".miserc.toml", ".rtx*.toml", "*.code-workspace", "Code/User/settings.json",
    ".idea/workspace.xml", ".idea/watcherTasks.xml", ".idea/runConfigurations", ".exrc", ".vimrc", "_exrc", "_vimrc",
    ".gvimrc", ".vim", ".nvimrc", ".nvim.lua", ".lazy.lua", ".config/nvim", "AppData/Local/nvim", ".dir-locals.el",
    ".dir-locals-2.el", ".emacs", ".emacs.d", ".emacs.el", ".config/emacs", ".helix", ".config/helix",
    // Start-up files
    ".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".zshrc", ".zshenv",
    ".zprofile", ".zlogin", ".zlogout", ".z*.zwc", ".cshrc", ".tcshrc", ".login", ".logout", ".cshdirs", ".kshrc",
    ".config/fish", "share/fish/vendor_*", "*profile.ps1", ".config/direnv", ".direnvrc", ".tmux.conf", ".config/tmux",
    ".xinitrc", ".xprofile", ".xsession", ".xsessionrc", ".xserverrc", ".config/autostart", ".config/systemd",
    ".local/share/systemd", ".config/environment.d", "Library/LaunchAgents", ".gdbinit", ".config/gdb", ".pdbrc",
    ".lldbinit*", ".psqlrc", ".Rprofile", ".Renviron", ".irbrc", "_irbrc", ".config/irb", "sitecustomize.py",
    "usercustomize.py", ".bashrc.*", ".zshrc.*", ".config/nushell", "Application Support/nushell", ".ipython",
    // Package managers' settings that run code
    ".npmrc", ".yarnrc", ".yarnrc.yml", ".yarn/plugins", ".yarn/releases", ".yarn/sdks", ".pnpmfile.cjs",
    ".pnpmfile.mjs", ".config/pnpm", "bunfig.toml", ".bunfig.toml", ".cargo/config", ".cargo/config.toml",
    ".gradle/init.*",
];
