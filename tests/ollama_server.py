"""A real Ollama on a free loopback port, with a small model imported, for tests and benchmarks.

with ollama_server() as url:
    bsync.measure(MODEL, base_url=url)
"""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import hf_hub_download

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
NAME = "smollm2"
MODEL = f"ollama:{NAME}"
TASK = """
instruction = "Will it rain tomorrow?"
categories = ["rain", "sun"]
personas = [{ name = "farmer", prompt = "You are a farmer." }]
"""
FILES = (
    "config.json",
    "generation_config.json",
    "model.safetensors",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
)
START_SECONDS = 60
MODELFILE = '''
TEMPLATE """{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
'''


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _wait_until_listening(server, port, log):
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
            return
        time.sleep(0.1)
    raise RuntimeError(f"Ollama did not start:\n{log.read_text()[-2000:]}")


def _import(program, environment, folder, weights, parameters):
    """Without --quantize, Ollama keeps the weights as 16-bit floats."""
    folder.mkdir()
    source = weights
    if not isinstance(weights, Path):
        source = "."
        for name in FILES:
            # Copies, because Ollama refuses the links that the Hugging Face cache is made of.
            shutil.copyfile(hf_hub_download(weights, name), folder / name)
    lines = (f"PARAMETER {name} {value}\n" for name, value in parameters.items())
    (folder / "Modelfile").write_text(f"FROM {source}{MODELFILE}" + "".join(lines))
    done = subprocess.run(
        [program, "create", NAME], cwd=folder, env=environment, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"ollama create failed:\n{done.stderr[-2000:]}")
    shutil.rmtree(folder)


@contextmanager
def ollama_server(weights=REPOSITORY, parallel=8, context=1024, **parameters):
    """Yields the base URL of a server that knows the model as NAME, and leaves nothing behind.

    `weights` is a Hugging Face repository, or the Path of a GGUF file.
    """
    program = shutil.which("ollama")
    if not program:
        raise RuntimeError("There is no `ollama` on PATH. conda-forge has it.")
    with TemporaryDirectory(prefix="ollama-") as temporary:
        home, port = Path(temporary), _free_port()
        environment = os.environ | {
            "HOME": str(home),
            "OLLAMA_MODELS": str(home / "models"),
            "OLLAMA_HOST": f"127.0.0.1:{port}",
            "OLLAMA_NUM_PARALLEL": str(parallel),
            "OLLAMA_CONTEXT_LENGTH": str(context),
            "OLLAMA_NO_CLOUD": "1",
        }
        log = home / "server.log"
        with log.open("wb") as output:
            server = subprocess.Popen(
                [program, "serve"], env=environment, stdout=output, stderr=subprocess.STDOUT
            )
        try:
            _wait_until_listening(server, port, log)
            _import(program, environment, home / "weights", weights, parameters)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()  # Ollama then stops the process that holds the model.
            try:
                server.wait(30)
            except subprocess.TimeoutExpired:
                server.kill()
                server.wait()
