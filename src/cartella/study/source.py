"""Where the weights of a model come from, if not from Ollama's registry."""

from cartella.tables.records import Settings


class Source(Settings):
    """Where a model that Ollama's registry does not supply is imported from."""

    huggingface: str
    quantize: str = "q8_0"
    template: str
    stop: tuple[str, ...] = ()
