"""Run a command until standard input closes.

A process that is killed outright runs no clean-up, but the system still closes its pipes. So a
server started through this script never outlives the run that started it.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading

STOP_SECONDS = 10
# From Windows's headers: JobObjectExtendedLimitInformation and JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE.
EXTENDED_LIMITS, KILL_ON_CLOSE = 9, 0x2000


class JobLimits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION of 64-bit Windows. Only its flags are set."""

    _fields_ = (
        ("time_limits", ctypes.c_int64 * 2),
        ("flags", ctypes.c_uint32),
        ("other_limits", ctypes.c_uint64 * 15),
    )


def _end_descendants_with_us() -> None:
    """Windows has no process group to kill. It ends a job's processes when the job's owner ends."""
    if sys.platform == "win32":
        kernel, limits = ctypes.windll.kernel32, JobLimits(flags=KILL_ON_CLOSE)
        kernel.CreateJobObjectW.restype = kernel.GetCurrentProcess.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        size = ctypes.sizeof(limits)
        kernel.SetInformationJobObject(job, EXTENDED_LIMITS, ctypes.byref(limits), size)
        kernel.AssignProcessToJobObject(job, ctypes.c_void_p(kernel.GetCurrentProcess()))


def _stop_when_input_closes(child: subprocess.Popen[bytes]) -> None:
    os.read(sys.stdin.fileno(), 1)
    child.terminate()
    try:
        child.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        child.kill()


if __name__ == "__main__":
    _end_descendants_with_us()
    server = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
    threading.Thread(target=_stop_when_input_closes, args=[server], daemon=True).start()
    server.wait()
    if sys.platform != "win32":
        # A server that was killed leaves its model's process behind. This script leads their group.
        os.killpg(os.getpid(), signal.SIGKILL)
