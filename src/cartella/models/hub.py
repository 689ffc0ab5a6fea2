"""Tell at once whether Hugging Face can be reached."""

import os
from typing import Any

TIMEOUT_SECONDS = 10
OUT_OF_REACH = "it is not on this machine, and Hugging Face is out of reach"


def stop_telemetry() -> None:
    """Call it before the hub's library is imported, which reads the setting once."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def ask_hub(repository: str) -> Any:
    """The hub's response about a model, or a ConnectionError.

    It tries once. With no route, the hub's own loaders retry each file for half a minute.
    """
    stop_telemetry()
    from huggingface_hub import get_session, hf_hub_url

    url = hf_hub_url(repository, "config.json")
    try:
        return get_session().head(url, timeout=TIMEOUT_SECONDS)
    except Exception:  # its errors are those of whichever HTTP library it is built on
        raise ConnectionError(OUT_OF_REACH) from None
