"""A language model that is fine-tuned with LoRA, and served by Ollama."""
