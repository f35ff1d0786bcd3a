"""The terminal, job control, signals and the exit status behave as if Outgate were not there."""

import os
import pty
import select
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from world.run import eventually

COUNT_SIGNALS = """
    import signal, sys
    wanted = {signal.SIGRTMIN, signal.SIGRTMIN + 1}  # These queue, so a second delivery would show.
    signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
    print("ready", flush=True)
    sys.exit(sum(1 for _ in iter(lambda: signal.sigwait(wanted), signal.SIGRTMIN + 1)))"""


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "gone"


def start(world, script):
    """Gives the process, and the first line that the script prints."""
    process = world.spawn([*world.run_words(None, [])[0], "bash", "-c", script], stdout=subprocess.PIPE)
    return process, process.stdout.readline().decode().strip()


class Terminal:
    """An interactive shell on a pseudo-terminal."""

    def __init__(self, world):
        self.master, slave = pty.openpty()
        world.env |= {"PS1": "prompt> ", "TERM": "dumb"}
        shell = ["env", "--default-signal", "setsid", "-wc", "bash", "--norc", "-i"]  # A background job ignores SIGINT.
        world.spawn(shell, stdin=slave, stdout=slave, stderr=slave)
        os.close(slave)
        self.run = shlex.join(map(str, world.run_words(None, [])[0]))
        self.unread = ""
        self.expect("prompt> ")

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, text):
        """Gives what came before it."""
        while text not in self.unread:
            assert select.select([self.master], [], [], 30)[0], self.unread
            self.unread += os.read(self.master, 4096).decode()
        before, _, self.unread = self.unread.partition(text)
        return before


@pytest.fixture
def terminal(world):
    made = Terminal(world)
    yield made
    os.close(made.master)


@pytest.mark.parametrize(
    "script, status",
    [
        ("exit 0", 0),
        ("exit 7", 7),
        ("exit 125", 125),
        ("kill -TERM $$", -signal.SIGTERM),
        ("kill -KILL $$", -signal.SIGKILL),
        ("kill -SEGV $$", -signal.SIGSEGV),
    ],
)
def test_the_exit_status_is_the_commands(world, script, status):
    run = world.run(None, script)
    assert run.status == status and run.log.records[-1]["event"] == "end"
    assert os.listdir(world.home) == []


def test_a_command_that_cannot_be_run_exits_as_with_env(world):
    assert world.outgate("run", "--", "no-such-program").status == 127
    assert world.outgate("run", "--", world.write("data", "text")).status == 126


def test_stdio_and_arguments_pass_untouched(world):
    run = world.run(None, "cat; echo err >&2", "--quiet", stdin=b"in\n")
    assert (run.stdout, run.stderr) == ("in\n", "err\n")
    words = ["--", "--help", "[a,b]", "", "-x"]
    assert world.outgate("run", "--", "printf", "<%s>", *words).stdout == "".join(f"<{word}>" for word in words)


def test_the_command_inherits_limits_and_signal_settings(world):
    script = "ulimit -Sn; grep -E 'SigBlk|SigIgn' /proc/self/status; umask"
    world.launcher = ["bash", "-c", 'ulimit -Sn 500; umask 027; trap "" HUP CHLD; exec "$@"', "-"]
    assert world.run(None, script).stdout == world.execute([*world.launcher, "bash", "-c", script]).stdout


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_once_whether_sent_to_outgate_or_its_group(world, send):
    world.write("count.py", COUNT_SIGNALS)
    process, _ = start(world, "exec python3 -IS count.py")
    for _ in range(5):
        send(process.pid, signal.SIGRTMIN)
    process.send_signal(signal.SIGRTMIN + 1)
    assert process.wait(30) == 5


def test_the_network_works_while_the_command_handles_a_signal(world):
    api = world.origin("api.test")
    script = "trap 'curl -s api.test/goodbye; kill $!; exit 3' TERM; sleep 60 & echo ready; wait"
    process = world.spawn([*world.run_words("allow: [api.test]", [])[0], "bash", "-c", script], stdout=subprocess.PIPE)
    process.stdout.readline()
    process.terminate()
    assert process.wait(30) == 3 and api.targets == ["/goodbye"]


def test_killing_outgate_kills_the_command(world):
    process, pid = start(world, "echo $$; exec sleep 60")
    process.kill()
    eventually(lambda: state_of(pid) in ("gone", "Z"))


def test_outgate_goes_on_when_only_the_command_is_continued(world):
    process, pid = start(world, "echo $$; kill -STOP $$; exit 4")
    eventually(lambda: state_of(process.pid) == "T")
    os.kill(int(pid), signal.SIGCONT)
    assert process.wait(30) == 4


def test_the_terminal_suspends_resumes_and_interrupts(terminal):
    terminal.type(f"{terminal.run} sh -c 'test -t 0 && echo on-a-$((1+1))-tty; while read a; do echo got-$a; done'\n")
    terminal.expect("on-a-2-tty")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.expect("prompt> ")
    terminal.type("fg\n")
    terminal.expect("done'")
    terminal.type("line\n")
    terminal.expect("got-line")
    terminal.type("\x03")
    terminal.expect("prompt> ")
    terminal.type("echo status-$?\n")
    terminal.expect("status-130")


def test_notices_wait_while_the_terminal_is_raw(terminal):
    script = "stty raw; getent hosts no.test; sleep 1; echo still-$((1+1))-raw; stty sane; read a"
    terminal.type(f"{terminal.run} sh -c '{script}'\n")
    assert "refused" not in terminal.expect("still-2-raw")
    terminal.expect("refused the lookup of no.test")
    terminal.type("\n")
    terminal.expect("last hash")
