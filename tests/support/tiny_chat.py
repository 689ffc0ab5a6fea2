"""A chat model with random weights, small enough to fine-tune in a second."""

import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import Qwen2Config, Qwen2ForCausalLM, Qwen2TokenizerFast

CHATML = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{{ turn.content }}<|im_end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
MARKS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
POSITIONS = 1024


def write_chat_model(folder, texts):
    """It is built like the default base, and its tokenizer has the words of `texts`."""
    folder.mkdir()
    pieces = ByteLevelBPETokenizer()
    pieces.train_from_iterator(texts, vocab_size=384, special_tokens=MARKS, show_progress=False)
    tokenizer = Qwen2TokenizerFast(
        *pieces.save_model(str(folder)),
        eos_token=MARKS[2],
        additional_special_tokens=MARKS[1:],
        chat_template=CHATML,
    )
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    config = Qwen2Config(
        len(tokenizer),
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=2,
        num_key_value_heads=2,
        max_position_embeddings=POSITIONS,
        eos_token_id=tokenizer.eos_token_id,
    )
    model = Qwen2ForCausalLM(config)
    # The last layer stays as it is, so it must be able to tell words well apart.
    torch.nn.init.normal_(model.lm_head.weight, std=0.3)
    model.save_pretrained(folder)
    return folder
