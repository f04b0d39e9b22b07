"""Runs a real prefix cache on loopback: llama.cpp's server, with a 135M-parameter model."""

import contextlib
import json
import shutil
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WORK = Path(__file__).parent / ".work" / "llama"
START_SECONDS = 120

# The model's own template leaves tools out, so changing them would never miss the cache.
CHAT_TEMPLATE = """\
{% if tools %}<|im_start|>tools
{{ tools | tojson }}<|im_end|>
{% endif %}{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content }}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


@contextlib.contextmanager
def llama_server() -> Iterator[str]:
    """The URL of a server that speaks Chat and Responses under /v1, and Anthropic's Messages.

    It remembers only the previous request, so its counts are predictable. The first use installs
    it, unless llama-server is on PATH, and converts the model.
    """
    WORK.mkdir(parents=True, exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [
        *(_program(), "--model", _model(), "--host", "127.0.0.1", "--port", str(port)),
        *("--ctx-size", "8192", "--parallel", "1", "--threads", "1", "--cache-ram", "0"),
        *("--offline", "--no-webui"),
    ]
    url = f"http://127.0.0.1:{port}"
    with (
        (WORK / "server.log").open("wb") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as server,
    ):
        try:
            _await_health(url, server)
            yield url
        finally:
            server.kill()


def _await_health(url: str, server: subprocess.Popen) -> None:
    deadline = time.monotonic() + START_SECONDS
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), direct.open(f"{url}/health", timeout=5):
            return
        time.sleep(0.2)
    raise SystemExit(f"llama-server did not start; see {WORK / 'server.log'}")


def _program() -> str:
    prefix = WORK / "conda"
    program = shutil.which("llama-server") or shutil.which(prefix / "bin/llama-server")
    if program:
        return program
    if not shutil.which("micromamba"):
        raise SystemExit("put llama.cpp's llama-server on PATH, or micromamba to install it")
    install = ["create", "--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge"]
    subprocess.run(["micromamba", *install, "llama.cpp=*=cpu*"], check=True)
    return str(prefix / "bin/llama-server")


def _model() -> Path:
    path = WORK / "model.gguf"
    if not path.exists():
        _convert(path.with_suffix(".part"))
        path.with_suffix(".part").rename(path)
    return path


def _convert(path: Path) -> None:
    """Writes the model as GGUF. llama.cpp's own converter would need PyTorch."""
    import gguf
    import numpy
    import safetensors
    from huggingface_hub import hf_hub_download

    config, tokenizer, weights = (
        Path(hf_hub_download(MODEL, name)).read_bytes()
        for name in ("config.json", "tokenizer.json", "model.safetensors")
    )
    config, tokenizer = json.loads(config), json.loads(tokenizer)
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    vocabulary = tokenizer["model"]["vocab"]
    kinds = [gguf.TokenType.NORMAL] * len(vocabulary)
    for token in tokenizer["added_tokens"]:
        kinds[token["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types(kinds)
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(CHAT_TEMPLATE)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, stored in safetensors.deserialize(weights):
        # A bfloat16 is the upper half of a float32.
        halves = numpy.frombuffer(stored["data"], "<u2").astype("<u4")
        tensor = (halves << 16).view("<f4").reshape(shape := stored["shape"])
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp interleaves the two rotary halves of each head.
            tensor = tensor.reshape(count, 2, -1, shape[1]).swapaxes(1, 2).reshape(shape)
        tensor = tensor.astype("<f2" if tensor.ndim == 2 else "<f4")
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), tensor)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
