import pytest
import tokenizers
import transformers
from support.models import tiny_network


@pytest.fixture
def save_model():
    """Save a tiny random model that reads one character a token, with this chat template."""

    def save(folder, template):
        letters = ["\0", "\n", "§", *map(chr, range(32, 126))]
        core = tokenizers.Tokenizer(
            tokenizers.models.BPE({letter: n for n, letter in enumerate(letters)}, [])
        )
        core.decoder = tokenizers.decoders.Fuse()
        tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="§")
        tokenizer.chat_template = template
        tokenizer.save_pretrained(folder)
        tiny_network("llama").save_pretrained(folder)
        return str(folder)

    return save
