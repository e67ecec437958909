"""Run a command and print its exit status, seconds and peak memory in KiB.

Usage: launch.py TIMEOUT COMMAND...

Linux counts a parent's memory in its child's peak, so the parent has to be small: this one
sets a floor of about 10 MiB. A status of -9 after TIMEOUT seconds means that time ran out.
"""

import os
import signal
import sys
import time


def main(timeout: float, command: list[str]) -> None:
    silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    child = os.posix_spawnp(command[0], command, os.environ, file_actions=silence)
    signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
    signal.setitimer(signal.ITIMER_REAL, timeout)
    _, status, usage = os.wait4(child, 0)
    seconds = time.perf_counter() - start
    signal.setitimer(signal.ITIMER_REAL, 0)
    print(os.waitstatus_to_exitcode(status), seconds, usage.ru_maxrss)


if __name__ == "__main__":
    main(float(sys.argv[1]), sys.argv[2:])
