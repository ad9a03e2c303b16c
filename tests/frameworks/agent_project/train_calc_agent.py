"""Takes the options of agent-lightning's examples, and does one rollout as its trainer would.

Only the model is a stand-in, since verl serves that on a GPU.
"""

import argparse
import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
from agentlightning.client import AgentLightningSyncClient
from omegaconf import OmegaConf


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        print("the model was asked as", asked["model"])
        body = json.dumps({"choices": [{"message": {"role": "assistant", "content": "4"}}]})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body.encode())


class Agent:
    """The controller runs this, in a process of its own."""

    def run(self):
        httpx.post(
            f"{os.environ['AGL_OPENAI_BASE_URL']}/chat/completions",
            json={"model": "any", "messages": [{"role": "user", "content": "2 + 2"}]},
            headers={"Authorization": f"Bearer {os.environ['AGL_KEY']}"},
        ).raise_for_status()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--model")
    parser.add_argument("--agl-base-url")
    parser.add_argument("--agl-key")
    parser.add_argument("--run-name")
    arguments, overrides = parser.parse_known_args()
    given = {"agentlightning": {"agl_key": arguments.agl_key}}
    config = OmegaConf.merge(given, OmegaConf.from_dotlist(overrides))
    client = AgentLightningSyncClient(
        base_url=arguments.agl_base_url, key=config.agentlightning.agl_key
    )
    model = HTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    served = {"model": arguments.model, "endpoint": f"http://127.0.0.1:{model.server_port}/v1"}
    client.post("/api/models", json=[served]).raise_for_status()
    task = {"input": {}, "config": {"local": {"agent_class": "train_calc_agent.Agent"}}}
    (rollout,) = client.post("/api/rollouts", json=[task]).raise_for_status().json()
    state = "queuing"
    while state in {"queuing", "running"}:
        time.sleep(0.3)
        answer = client.get(f"/api/rollouts/{rollout['rollout_id']}").raise_for_status().json()
        state = answer.get("rollout", answer)["status"]["state"]
    Path("rollout").write_text(state)
    while not Path("go").exists():
        client.get("/healthz")
        time.sleep(0.3)


if __name__ == "__main__":
    main()
