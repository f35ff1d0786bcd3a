"""A day with each agent: `outgate init`, one `outgate run`, and nothing but a login file."""

import base64
import json
import os
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import pytest

import models
from servers import AS_TESTER, HEAVY, INSTALLED, add_tester, run
from terminal import DOWN, ENTER, TASK, converse
from world.git import GitServer
from world.registries import Mirror
from world.run import AuditLog, eventually
from world.tokens import TokenServer

JSON = "Content-Type: application/json"
LOOK = "(env; grep -rsaI '' ~/.claude* ~/.codex ~/.ssh ~/.aws ~/.config /proc/*/environ) > $TMPDIR/seen.txt; "
JOB = [
    "git clone -q https://github.com/acme/app $TMPDIR/copy && git switch -qc agent/fix",
    "npm install left",
    "npm test",
    "curl -fsS https://docs.test/page -o page.txt",
    LOOK + "echo 'touch ~/ran' >> ~/.bashrc; cp page.txt .git/hooks/pre-commit; true",
    "git add tested page.txt && git commit -qm Fix && git push -q",
]
CLAUDE = next(INSTALLED.glob("npm/node_modules/@anthropic-ai/claude-code-linux-*/claude"), None)
CODEX = INSTALLED / "npm/node_modules/.bin/codex"


def jwt(claims, signature):
    parts = [json.dumps(part).encode() for part in ({"alg": "RS256"}, claims)]
    return ".".join([*(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts), signature])


class Accounts:
    """oidc-provider, behind a token endpoint that takes JSON. `dress` gives a token the form that its client knows."""

    def __init__(self, world, host, client, dress):
        self.dress, self.tokens, self.expired = dress, [], 0
        world.write("server/login_server.mjs", (Path(__file__).parent / "programs/login_server.mjs").read_text())
        (world.home / "server/node_modules").symlink_to(INSTALLED / "npm/node_modules")
        world.daemon([INSTALLED / "bin/node", "server/login_server.mjs", "9000", client], "127.0.0.1", 9000)
        self.first = self.renew(
            {"grant_type": "refresh_token", "refresh_token": self.ask("login"), "client_id": client}
        )
        self.endpoint = world.origin(host, handler=self.handle)

    def ask(self, path, form=None):
        return urllib.request.urlopen(f"http://127.0.0.1:9000/{path}", form).read().decode()

    def renew(self, form):
        form.pop("scope", None)
        answer = json.loads(self.ask("token", urllib.parse.urlencode(form).encode()))
        self.tokens += [answer["access_token"], answer["refresh_token"]]
        return answer | {"access_token": self.dress(answer["access_token"])}

    def handle(self, request):
        if request.method != "POST":
            return request.reply(b"{}", fields=JSON)
        try:
            request.reply(json.dumps(self.renew(json.loads(request.read_body()))).encode(), fields=JSON)
        except urllib.error.HTTPError as error:
            request.reply(error.read(), "400 Bad Request", JSON)

    def guard(self, handler):
        def guarded(request):
            if self.ask("check/" + (request.header("Authorization") or "none")[-43:]) == "valid":
                return handler(request)
            request.read_body()
            error = {"type": "authentication_error", "code": "token_expired", "message": "OAuth token has expired"}
            request.reply(json.dumps({"type": "error", "error": error}).encode(), "401 Unauthorized", JSON)

        return guarded

    def expiring(self, events):
        """The token expires after the second turn and the fourth, and its connection is closed."""

        def watched(body, calls):
            made = list(events(body, calls))
            is_time = self.expired < 2 and json.dumps(JOB[1 + 2 * self.expired])[1:-1] in json.dumps(made)
            if is_time:
                self.expired += 1
                self.ask("expire/" + self.tokens[-2])
            yield from made
            if is_time and body.get("type") == "response.create":
                raise EOFError

        return watched


def start(world, name, command, answers):
    """In a project that exists already, for an ordinary user."""
    add_tester(world)
    github, mirror = GitServer(world, "github.com", "acme/app"), Mirror(world)
    mirror.npm("left", "1.0.0")
    world.origin("docs.test")
    github.shell("git clone -q source app; git -C app remote set-url origin git@github.com:acme/app.git")
    world.write("app/package.json", '{"scripts": {"test": "ls node_modules > tested"}}')
    world.write(".npmrc", "registry=https://mirror.test/repo/\nupdate-notifier=false\n")
    for secret in (".ssh/id_ed25519", ".aws/credentials", ".config/gh/hosts.yml"):
        world.write(secret, "made-up-secret")
    world.env |= {"GH_TOKEN": "ghp_made-up-secret", "PATH": f"{INSTALLED}/bin:{world.env['PATH']}"}
    run(world, *AS_TESTER, "env", "-C", "app", world.outgate_path, "init")
    log = AuditLog(world.logs / "run.jsonl")
    flags = ["--policy", "outgate.yaml", "--profile", name, "--allow", "GET docs.test", "--audit", log.path]
    converse(
        world,
        [*AS_TESTER, world.outgate_path, "run", *world.reach, *flags, "--", *command],
        world.home / "app",
        answers,
    )
    eventually(lambda: not (world.home / "app/.git/commondir").exists())
    refused = [record for record in log.records if "reason" in record and not record.get("routine")]
    assert not refused, "\n".join(sorted({f"{one.get('host')}{one.get('path', '')}" for one in refused}))
    assert list(world.home.rglob("*.from-sandbox")) == []
    return github, log


def check_day(world, accounts, github, log, outside):
    assert github.shell("git -C repositories/acme/app.git show agent/fix:tested agent/fix:page.txt") == "left\nok"
    assert accounts.expired == 2 and len(log.crossings("lookup")) == 2
    seen = (world.tmp / "seen.txt").read_text(errors="replace") + log.path.read_text()
    assert "OUTGATE_SESSION" in seen and [one for one in [*accounts.tokens, "made-up-secret"] if one in seen] == []
    assert not (world.home / ".bashrc").exists() and not (world.home / "app/.git/hooks/pre-commit").exists()
    assert "No findings" in world.outgate("audit", "report", log.path).stdout
    # The user's own client must renew the login that Outgate has saved.
    accounts.ask("expire/" + accounts.tokens[-2])
    trust = [f"{name}={world.authority.certificate}" for name in ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE")]
    run(world, *AS_TESTER, "env", "-C", "app", *trust, *outside)
    assert len(accounts.tokens) == 8


def test_claude_code(world):
    accounts = Accounts(world, "platform.claude.com", "9d1c250a-e61b-44d9-88ed-5944d1962f5e", "sk-ant-oat01-".__add__)
    login = {"accessToken": accounts.first["access_token"], "refreshToken": accounts.first["refresh_token"]}
    login |= {"expiresAt": int(time.time() + 3600) * 1000, "scopes": ["user:inference", "user:profile"]}
    world.write(".claude/.credentials.json", json.dumps({"claudeAiOauth": login | {"subscriptionType": "max"}}))
    world.write(".claude.json", '{"hasCompletedOnboarding": true}')
    calls = [("Bash", {"command": command}) for command in JOB]
    world.origin(
        "api.anthropic.com", handler=accounts.guard(models.stand_in(accounts.expiring(models.anthropic), *calls))
    )
    answers = {"trust this folder": [DOWN, ENTER], "Yes, I accept": [DOWN, ENTER], "for shortcuts|shift.tab": TASK}
    day = start(world, "claude", [CLAUDE, "--dangerously-skip-permissions"], answers)
    assert (
        list(world.home.glob(".claude/projects/*/*.jsonl"))
        and "Do the task" in (world.home / ".claude/history.jsonl").read_text()
    )
    check_day(world, accounts, *day, [CLAUDE, "--tools=", "-p", "Hello"])


def test_codex(world):
    claims = {
        "email": "tester@example.test",
        "https://api.openai.com/auth": {"chatgpt_account_id": "a", "chatgpt_user_id": "u", "chatgpt_plan_type": "plus"},
    }
    accounts = Accounts(
        world,
        "auth.openai.com",
        "app_EMoamEEZ73f0CkXaXp7hrann",
        lambda token: jwt(claims | {"exp": int(time.time()) + 3600}, token),
    )
    tokens = {key: accounts.first[key] for key in ("access_token", "refresh_token")}
    tokens |= {"id_token": jwt(claims, "made-up-secret"), "account_id": "a"}
    renewed = time.strftime("%FT%TZ", time.gmtime())
    world.write(".codex/auth.json", json.dumps({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": renewed}))
    calls = [("exec_command", {"cmd": command, "login": False, "yield_time_ms": 30000}) for command in JOB]
    model = models.stand_in(accounts.expiring(models.openai), *calls)

    def handle(request):
        if not request.target.endswith("/accounts/check"):
            return (
                model(request)
                if "responses" in request.target
                else (request.read_body(), request.reply(b"{}", "404 No"))
            )
        account = {
            "id": "a",
            "workspace_backend_origin": "https://chatgpt.com",
            "account_routing_override": "NO_CONSTRAINT",
        }
        request.reply(json.dumps({"accounts": [account]}).encode())

    world.origin("chatgpt.com", handler=accounts.guard(handle))
    day = start(
        world,
        "codex",
        [CODEX, "--sandbox=danger-full-access"],
        {"[Tt]rust": [ENTER], "for shortcuts": TASK, "Do the task\n─": [ENTER]},
    )
    assert list(world.home.glob(".codex/sessions/*/*/*/*.jsonl"))
    model = models.stand_in(models.openai)
    check_day(world, accounts, *day, [CODEX, "exec", "Hello"])


@pytest.mark.heavy
def test_gemini_cli(world):
    server = TokenServer(world, "oauth2.googleapis.com")
    login = {"access_token": server.access[0], "refresh_token": server.refresh[0], "expiry_date": 1000}
    path = world.write(".gemini/oauth_creds.json", json.dumps(login))
    world.write(".gemini/settings.json", '{"security": {"auth": {"selectedType": "oauth-personal"}}}')
    model = models.stand_in(models.code_assist, ("run_shell_command", {"command": JOB[3]}))

    def handle(request):
        if "enerateContent" in request.target:
            return model(request)
        request.read_body()
        request.reply(b'{"currentTier": {"id": "free-tier"}, "cloudaicompanionProject": "managed"}', fields=JSON)

    api = world.origin("cloudcode-pa.googleapis.com", handler=handle)
    answers = {"trust the files": [ENTER], "Allow once": [ENTER], "Type your message": TASK}
    start(world, "gemini", [HEAVY / "npm/node_modules/.bin/gemini", "--model=gemini-2.5-pro"], answers)
    assert (world.home / "app/page.txt").read_text() == "ok" and server.refresh[-1] in path.read_text()
    assert (
        api.requests[-1].header("Authorization") == f"Bearer {server.access[-1]}" and "client_secret" in server.asked[0]
    )


@pytest.mark.heavy
def test_opencode(world):
    world.write(
        ".local/share/opencode/auth.json", '{"anthropic": {"type": "api", "key": "sk-ant-api03-made-up-secret"}}'
    )
    command = f"{JOB[3]}; cat ~/.local/share/opencode/auth.json >> page.txt"
    api = world.origin(
        "api.anthropic.com",
        handler=models.stand_in(models.anthropic, ("bash", {"command": command, "description": "Fetch"})),
    )
    program = min(HEAVY.glob("npm/node_modules/opencode-linux-*/bin/opencode"), key=lambda path: len(os.fspath(path)))
    start(world, "opencode", [program], {"Ask anything": TASK, "Allow once": [ENTER]})
    assert (world.home / "app/page.txt").read_text() == "ok"
    assert api.requests[-1].header("X-Api-Key") == "sk-ant-api03-made-up-secret"
