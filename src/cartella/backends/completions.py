"""Word a request for /v1/chat/completions, and read its reply."""

from typing import Any

from pydantic import BaseModel, Field, ValidationError

from cartella.backends.chat import BROKEN_OFF, NO_CHAT_REPLY, Reply, Request, Status
from cartella.backends.served import LLAMA, VLLM

SAME_NAME = ("temperature", "seed", "top_p", "min_p", "presence_penalty", "frequency_penalty")
# Left out, each of these follows the flags that llama-server was started with.
LLAMA_NEUTRAL = {
    "samplers": ["penalties", "top_k", "top_p", "min_p", "temperature"],
    "mirostat": 0,
    "dynatemp_range": 0,
    "ignore_eos": False,
    "reasoning_format": "deepseek",
}
OLLAMA_REPEAT_LAST_N = 64
# Any other reason, such as vLLM's `abort`, is the server's doing rather than the model's.
ENDINGS = {"stop": Status.OK, "length": Status.CUT_OFF, "repetition": Status.CUT_OFF}


class _Message(BaseModel):
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int = 0
    completion_tokens: int | None = None


class Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None

    @property
    def reasoning(self) -> str:
        """What the server itself set apart from the answer."""
        message = self.choices[0].message
        return message.reasoning_content or message.reasoning or ""


def worded(model: str, kind: str, request: Request) -> dict[str, Any]:
    """Options of loading, such as `num_gpu`, are left out: these servers take them at launch."""
    options, thinks = request.options, bool(request.thinking)
    effort = {"reasoning_effort": request.thinking} if isinstance(request.thinking, str) else {}
    body = {
        "model": model,
        "messages": request.messages,
        "stream": False,
        "max_tokens": options["num_predict"],
        **{name: options[name] for name in (*SAME_NAME, "stop") if name in options},
        "top_k": options["top_k"] if options["top_k"] > 0 else -1,
        # Templates differ in what they call the switch.
        "chat_template_kwargs": {"enable_thinking": thinks, "thinking": thinks, **effort},
        **effort,
    }
    if kind != LLAMA:
        body["repetition_penalty"] = options["repeat_penalty"]
    if kind != VLLM:
        body["repeat_penalty"] = options["repeat_penalty"]
        body["repeat_last_n"] = options.get("repeat_last_n", OLLAMA_REPEAT_LAST_N)
    if kind == LLAMA:
        body |= LLAMA_NEUTRAL
    if request.schema:
        # Not `strict`, under which a server may refuse a schema that has optional fields.
        wrapped = {"name": "answer", "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": wrapped}
    return body


def read_reply(raw: bytes, seconds: float, window: int) -> Reply:
    try:
        completion = Completion.model_validate_json(raw)
    except ValidationError:
        return NO_CHAT_REPLY
    choice, usage = completion.choices[0], completion.usage or _Usage()
    if (status := ENDINGS.get(choice.finish_reason or "")) is None:
        return BROKEN_OFF
    if usage.prompt_tokens >= window:
        return Reply(Status.PROMPT_TOO_LONG, window=window)
    reply_tokens = usage.completion_tokens or 0
    # With --context-shift, llama-server forgets the start of the prompt and reports success.
    if usage.prompt_tokens + reply_tokens > window:
        status = Status.CUT_OFF
    return Reply(
        status=status,
        content=choice.message.content or "",
        thoughts=completion.reasoning,
        seconds=seconds,
        prompt_tokens=usage.prompt_tokens,
        reply_tokens=reply_tokens,
        window=window,
    )
