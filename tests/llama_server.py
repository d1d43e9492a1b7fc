"""A real llama.cpp server on a free loopback port, for benchmarks."""

import json
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, Request, build_opener

import torch
from benchmarks.timing import quietly
from huggingface_hub import hf_hub_download
from ollama_server import free_port, running
from studies import ROOT

TOOLS = ROOT / ".tools"


def as_gguf(model):
    """The file for a model that transformers has downloaded. It is written once."""
    folder = Path(hf_hub_download(model, "config.json")).parent
    file = TOOLS / f"gguf/{model.rpartition('/')[2]}-{folder.name[:8]}.gguf"
    if not file.exists():
        quietly(TOOLS / "gguf/bin/python", ROOT / "tests/benchmarks/write_gguf.py", folder, file)
    return file


@contextmanager
def llama_server(model, slots, tokens_a_slot):
    """Yields the server's process, and a function that posts a body to one of its paths."""
    port, opener = free_port(), build_opener(ProxyHandler({}))

    def post(path, **body):
        request = Request(f"http://127.0.0.1:{port}{path}", json.dumps(body).encode())
        with opener.open(request) as response:
            return json.load(response)

    with TemporaryDirectory() as folder:
        options = {
            "--model": as_gguf(model),
            "--host": "127.0.0.1",
            "--port": port,
            "--threads": torch.get_num_threads(),
            "--threads-http": slots + 2,
            "--parallel": slots,
            "--ctx-size": slots * tokens_a_slot,
            "--slot-save-path": folder,
            "--cache-ram": 0,  # Its copies of idle slots would add nothing to those that we make.
        }
        command = [TOOLS / "llama.cpp/bin/llama-server"]
        for name, value in options.items():
            command += [name, str(value)]

        def has_loaded():
            opener.open(f"http://127.0.0.1:{port}/health").close()

        with running(command, has_loaded, Path(folder, "server.log")) as server:
            yield server, post
