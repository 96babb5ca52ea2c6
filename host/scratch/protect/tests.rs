//! Which names are protected, and which bytes are masked.

use super::*;

fn protection(settings: &str) -> Protection {
    Protection::new(&toml::from_str(settings).unwrap()).unwrap()
}

/// A file's text as a tool reads it under the defaults.
fn masked(path: &str, text: &str) -> String {
    let (protection, mut bytes) = (protection(""), text.as_bytes().to_vec());
    for (secret, _) in protection.secrets(text.as_bytes(), &protection.by_names(path, &[])) {
        bytes[secret].fill(b'*');
    }
    String::from_utf8(bytes).unwrap()
}

/// Each `«secret»` must be masked, and nothing else.
#[track_caller]
fn assert_masks(path: &str, marked: &str) {
    let parts = || marked.split(['«', '»']).enumerate();
    let expected: String =
        parts().map(|(at, part)| if at % 2 == 1 { "*".repeat(part.len()) } else { part.into() }).collect();
    assert_eq!(masked(path, &marked.replace(['«', '»'], "")), expected, "{path}");
}

#[test]
fn the_manual_lists_every_default_pattern_and_token() {
    use defaults::{ASK, HIDDEN, KEY_FILES, MASKED, ORDINARY, READ_ONLY};
    let manual = include_str!("../../../docs/protection.md");
    let prefixes = secrets::TOKENS.iter().map(|(prefix, _)| prefix);
    for name in [HIDDEN, KEY_FILES, ORDINARY, MASKED, READ_ONLY, ASK].into_iter().flatten().chain(prefixes) {
        assert!(manual.contains(&format!("`{name}`")), "{name}");
    }
}

#[test]
fn each_default_list_is_valid_and_is_among_those_that_every_name_is_tried_against() {
    for list in protection("").lists.iter().filter(|list| list.is_default) {
        assert!(defaults::LISTS.iter().any(|listed| listed[0] == list.patterns.written(0)), "{}", list.setting);
        assert_eq!(list.patterns.find(&Folded::new("main.rs")), None);
    }
}

#[test]
fn a_pattern_matches_whatever_follows_its_last_letter() {
    let protection = protection("hidden = ['ΟΔΟΣ*']");
    assert_eq!(["οδος", "ΟΔΟΣΑ"].map(|path| protection.by_names(path, &[]).guard), [Guard::Hidden; 2]);
}

#[test]
fn every_spelling_of_a_protected_name_is_protected() {
    let protection = protection("also_hidden = ['caf\u{e9}', 'cre\u{300}me']\nalso_read_only = ['/ci/*.yml']");
    let judge = |path| protection.by_names(path, &["ops/state".into()]).guard;
    for path in [
        "a/b/.ENV.local",
        ".ſſh",
        "x/Toolpen.TOML",
        "toolpen.loc\u{212a}",
        "trust-roots. ",
        "OPS/State",
        "a\nb/.env",
        "CAFE\u{301}/menu",
        "cr\u{e8}me",
        "ENV~1",
        "KUBE~1/config",
        "TOOLPE~1.TOM",
        "prod.env~",
        "a/.prod.env.swp",
        ".pgpass.swp",
        ".pgpass.BAK",
    ] {
        assert_eq!(judge(path), Guard::Hidden, "{path}");
    }
    for path in [".Git", "sub/.g\u{200c}it", ".git.", "ci/build.yml", "GIT~1/hooks/x", "MCP~1.JSO"] {
        assert_eq!(judge(path), Guard::ReadOnly, "{path}");
    }
    assert_eq!(judge("GITHUB~1/WORKFL~1/ci.yml"), Guard::Ask);
    for path in [".gitignore", "sub/ci/build.yml", "state", "...", "notes~1", "cafe"] {
        assert_eq!(judge(path), Guard::Open, "{path}");
    }
}

#[test]
fn ordinary_files_are_open_though_their_names_are_like_those_of_secrets() {
    let protection = protection("");
    for path in [
        ".env.example",
        "api/.env.local.sample",
        "example.env",
        ".environment.md",
        "id_ed25519.pub",
        "locales/de/auth.json",
        "src/secrets.py",
        "tokenizer.json",
        ".github/ISSUE_TEMPLATE/bug.md",
        "docker-compose.yml",
        ".environments/prod.yaml",
        "src/id_ed25519_parser.rs",
        "notes.txt.bak",
        "src/preferences/netlify/index.ts",
        "share/atuin/README.md",
        "internal/buildkite/pipeline.go",
        "docs/simple-git-hooks.md",
    ] {
        assert!(protection.by_names(path, &[]).is_like(&Ruling::default()), "{path}");
    }
}

#[test]
fn the_operators_lists_beat_the_ordinary_names_and_allow_beats_all_but_toolpens_own_files() {
    let protection = protection("also_hidden = ['*.pub']\nallow = ['/fixtures', '.github/workflows/docs.yml']");
    let judge = |path| protection.by_names(path, &[]).guard;
    assert_eq!(["id.pub", "fixtures/toolpen.toml", "sub/fixtures/.env"].map(judge), [Guard::Hidden; 3]);
    assert_eq!(["fixtures/a/.env", ".github/workflows/docs.yml"].map(judge), [Guard::Open; 2]);
    let key = b"-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBg\n-----END PRIVATE KEY-----";
    assert_eq!(protection.secrets(key, &protection.by_names("fixtures/key.txt", &[])), []);
}

#[test]
fn a_private_key_is_masked_wherever_it_stands() {
    for text in [
        "cert\n-----BEGIN RSA PRIVATE KEY-----\n«MIIEowIBAAKCAQEA»\n«x+/9==»\n-----END RSA PRIVATE KEY-----\nafter",
        r#"{"private_key": "-----BEGIN PRIVATE KEY-----\n«MIIEvQIBADANBg»\n«nAb=»\n-----END PRIVATE KEY-----\n", "id": 1}"#,
        "key: |\n  -----BEGIN OPENSSH PRIVATE KEY-----\r\n  «b3BlbnNzaC1rZXk»\r\n  -----END OPENSSH PRIVATE KEY-----",
        "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n\n«MIIEowIBAAKCAQEAMIIEowIBAAKCAQEAMIIEowIBAAKCAQEA»\n-----END",
        "cut short:\n-----BEGIN PGP PRIVATE KEY BLOCK-----\n\n«lQOYBGKx0aABCADc»\n",
        "tls.key: «LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0tCk1JSUV2UUlCQURBTkJna3Foa2lHOXcwQkFRRUZBQVND»\n",
        "if line == \"-----BEGIN PRIVATE KEY-----\" { collecting = true } // until -----END",
        "strip(\"-----BEGIN PRIVATE KEY-----\");\n// ==================================================\nstrip(\"-----END",
        "-----BEGIN RSA PRIVATE KEY-----\nMIIEpAIBAAKCAQEA...\n-----END RSA PRIVATE KEY-----",
        r#"KEY="-----BEGIN PRIVATE KEY-----\nXXXXXXXXXXXX\n-----END PRIVATE KEY-----""#,
        "-----BEGIN CERTIFICATE-----\nMIIBszCCAVmgAwIBAgIUMIIBszCCAVmgAwIBAgIUMIIBszCCAVmg\n-----END CERTIFICATE-----",
    ] {
        assert_masks("any.txt", text);
    }
}

#[test]
fn a_token_is_masked_in_any_file_and_a_placeholder_is_not() {
    for text in [
        "TOKEN = \"ghp_«q7Zp2Lx9Vt4Bn8Kd3Rw6Hy1Mc5Fs0Gj7Ua2E»\"",
        "curl -H 'x-api-key: sk-«ant-api03-q7Zp2Lx9Vt4Bn8Kd3Rw6Hy1Mc5Fs0Gj7Ua2E»'",
        "secret = 'whsec_«q7Zp2L+x9Vt4Bn8/Kd3Rw6Hy1Mc5Fs0G»', org = sntrys_«eyJpYXQiOjE3MDQyMDU4MDJ9=_q7Zp/2Lx9Vt4B+n8Kd3Rw6»",
        "xoxp-«1234567890123-1234567890123-1234567890123-0c55b159cbfafe1f00c55b159cbfafe1»",
        "AGE-SECRET-KEY-«PQ-1Q7ZP2LX9VT4BN8KD3RW6HY1MC5FS0GJ7UA2EQ7ZP2LX9VT4BN8KD3RW6HY»",
        "npm_config_cache=/home/ci/.cache/q7Zp2Lx9Vt4Bn8Kd3Rw6Hy1Mc5Fs0Gj7Ua2E",
        r"${KEY:-ghp_«q7Zp2Lx9Vt4Bn8Kd3Rw6Hy1Mc5Fs0Gj7Ua2E»} a\tghp_«q7Zp2Lx9Vt4Bn8Kd3Rw6Hy1Mc5Fs0Gj7Ua2E»",
        "a%3Dghp_«q7Zp2Lx9Vt4Bn8Kd3Rw6Hy1Mc5Fs0Gj7Ua2E» \x1b[1;32mghp_«q7Zp2Lx9Vt4Bn8Kd3Rw6Hy1Mc5Fs0Gj7Ua2E»",
        "postgres://ci@db:«q7Zp2Lx9$Vt4Bn8Kd»@db.example https://«0c55b159cbfafe1f00c55b159:x-oauth-basic»@git.example",
        "smtp://app:«q7Zp2Lx9Vt4Bn8Kd»@smtp.eu-west.mailprovider.example.com:587;envelope_from=notifications@example.com",
        "f'redis://{user}:{b64decode(k8s_pw)}@{host}' http://localhost:8080|3f2a9c1e7b4d4e8a9c3f|ci@example.com",
        "https://example.com,2024-01-05T10:00:00Z,3f2a9c1e-7b4d-4e8a-9c3f-1a2b3c4d5e6f,ci@example.com",
        "ya29.«c.q7Zp2Lx9Vt4Bn8Kd3Rw6Hy1Mc5Fs0Gj7Ua2EZp2L» hvs.«qZpLxVtBnKdRwHyMcFsGjUaE»",
        "dp.st.«dev.q7Zp2Lx9Vt4Bn8Kd3Rw6Hy1Mc5Fs0Gj7Ua2EZp2L»",
        "hvs.setOnMouseOverListenerForId(x)",
        "dsn = 'https://0c55b159cbfafe1f00c55b159cbfafe1@o1.ingest.example/2'",
        "--index-url https://ci:«q7Zp2Lx9Vt4Bn8Kd»@pypi.example/simple",
        "ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx, postgres://user:password@localhost and sk-learn-is-a-library-for-machine-learning",
        "task-q7Zp2Lx9Vt4Bn8Kd3Rw6Hy1Mc5Fs0Gj7Ua2E, password = 'hunter2', npm_config_registry",
        "AKIAQ7ZP2LX9VT4BN8KD,«q7Zp2Lx9Vt4B/n8Kd3Rw6Hy1M/c5Fs0Gj7Ua2E+x»\r\n",
        "aws_secret_access_key='wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY'",
    ] {
        assert_masks("src/main.py", text);
    }
}

#[test]
fn a_read_only_file_has_any_password_in_a_url_masked() {
    for url in [
        "https://ci:«hunter2»@git.example/a.git",
        "https://ci:«p@ss#2»@git.example:8443/a.git",
        "postgres://ci:«hunter?2»@db.example/a",
        "https://«hunter2»@git.example/a.git",
        "https://«hunter2:x-oauth-basic»@git.example/a.git",
        "https://ci:${TOKEN}@git.example/a.git",
        "ssh://git@git.example:22/a.git, https://git.example:8443/@a, https://git.example?to=ci@git.example",
    ] {
        let commit = "0c55b159cbfafe1f00c55b159cbfafe1f00c55b1";
        assert_masks(".git/logs/HEAD", &format!("{commit} ci <ci@git.example> 1 +0000\tpull {url}: Fast-forward\n"));
    }
}

#[test]
fn a_settings_file_has_each_value_masked_that_is_named_or_shaped_like_a_secret() {
    for (path, text) in [
        (
            ".npmrc",
            "registry=https://r.example/\n//r.example/:_authToken=«abc def»\nalways-auth=true\n_password=${NPM_PASS}",
        ),
        (".git/config", "\turl = https://x-access-token:«hunter2»@git.example/a.git\n\turl = git@git.example:a.git"),
        (".git/config", "\turl = https://«hunter2»@git.example/a\n\textraheader = «AUTHORIZATION: basic aHVudGVyMg==»"),
        (".mcp.json", r#"{"env":{"API_KEY":"«a\"b»","DB_PASS": "«x»", "MAX_TOKENS": "100", "TOKEN": "${TOKEN}"}}"#),
        (
            ".mcp.json",
            r#"{"args": ["--api-key", "«hunter2»", "--token=«hunter2»", "-y"], "url": "https://a.example/?key=«hunter2»&b=c"}"#,
        ),
        (
            ".cursor/mcp.json",
            r#"{"headers": {"X": "Bearer «hunter2hunter2»", "Authorization": "Bearer ${env:KEY}", "N": "«q7Zp2Lx9Vt4Bn8Kd3Rw6»"}}"#,
        ),
        ("ngrok.yml", "basic_auth:\n  - «ci:hunter2»\n  # old\n\n  - ${B}\n  - «b:c»\r\nschemes:\n  - https"),
        ("ngrok.yml", "- secret: >- # key\n    «hunter2»\n    «# more»\n  name: a\n- auth:\n    type: none"),
        (".cloudflared/config.yml", "tunnel: web\ntoken: «hunter2»"),
        (".Renviron", "DB_PW=«hunter2»\nPASSWORD_SALT=«pepper»\nLANG=C"),
        (".yarnrc.yml", "npmAuthToken: «hunter2»\nnodeLinker: node-modules"),
        (".m2/settings.xml", "<username>ci</username><password>«hunter2»</password><password>${env.P}</password>"),
        ("NuGet.Config", r#"<add key="Username" value="ci" /><add key="ClearTextPassword" value="«hunter2»" />"#),
        (".bundle/config", "BUNDLE_GEMS__EXAMPLE__COM: \"«ci:hunter2»\"\nBUNDLE_PATH: \"vendor\""),
        (
            ".zshrc",
            "export OPENAI_API_KEY='«hunter2»'\nexport SSH_AUTH_SOCK=/run/agent\nexport GH_TOKEN=$(gh auth token)",
        ),
        (".zshrc", "alias compass=foo\nexport OLDPWD=/a\nexport TOKEN_URL=https://a.example\nexport TOKEN_PROD=«x»"),
        (
            ".mcp.json",
            r#"{"SECRET_KEY_BASE": "«a»", "API_KEYS": "«b»", "AUTH_HEADER": "«c»", "KEY": "«d»", "key": "ctrl+a"}"#,
        ),
        (".mcp.json", r#"{"S3": "«q7Zp2Lx9Vt4B/n8Kd3Rw6Hy1M/c5Fs0Gj7Ua2E+x»"}"#),
        (".yarnrc", "\"//r.example/:_authToken\" \"«hunter2»\"\n_password \"«hunter2»\"\nregistry \"r.example\""),
        (".npmrc.bak", "_auth=«hunter2»"),
        ("site.git/config", "url = https://ci:«hunter2»@git.example/a.git"),
        (
            "a.tfvars",
            "ami = \"ami-0c55b159cbfafe1f0\"\nhash_key = \"id\"\ntenant_id = \"0c55b159-cbfa-4e1f-80c5-5b159cbfafe1\"",
        ),
        (
            "gradle.properties",
            "commit=0c55b159cbfafe1f00c55b159cbfafe1f00c55b1\nmaps=«0c55b159cbfafe1f00c55b159cbfafe1»",
        ),
        ("config.fish", "set -gx GITHUB_TOKEN «hunter2»\n"),
        ("prod.tfvars", "db_password = \"«hunter2»\"\nregion = \"eu-west-1\""),
        (".claude/settings.json", r#"{"enableAllProjectMcpServers": true, "author": "ci"}"#),
    ] {
        assert_masks(path, text);
    }
}
