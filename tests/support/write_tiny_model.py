"""Writes a tiny Llama with its tokenizer to `model`, and `sft.jsonl`. It needs transformers."""

import json
from pathlib import Path

from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]

letters = [*SPECIAL, *sorted(pre_tokenizers.ByteLevel.alphabet())]
tokenizer = Tokenizer(models.BPE({letter: n for n, letter in enumerate(letters)}, []))
tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
tokenizer.decoder = decoders.ByteLevel()
tokenizer.add_special_tokens(SPECIAL)
PreTrainedTokenizerFast(
    chat_template="{% for turn in messages %}{{ turn.content }}{% endfor %}",
    tokenizer_object=tokenizer,
    eos_token=SPECIAL[2],
    pad_token=SPECIAL[0],
).save_pretrained("model")

sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1}
config = LlamaConfig(vocab_size=len(letters), num_attention_heads=2, **sizes)
LlamaForCausalLM(config).save_pretrained("model")

with Path("sft.jsonl").open("w") as rows:
    for n in range(8):
        turns = [
            {"role": "user", "content": f"{n}+1"},
            {"role": "assistant", "content": f"{n + 1}"},
        ]
        print(json.dumps({"messages": turns}), file=rows)
