"""A server on loopback that answers as each provider's API does, and keeps what it was sent."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

_PATHS = {
    "/cachedContents": "gemini_cache",
    ":generateContent": "gemini",
    ":streamGenerateContent": "gemini",
    "/converse": "bedrock",
    "/chat/completions": "openai_chat",
    "/responses": "openai_responses",
}


class Answer(NamedTuple):
    """What the model says, and what it bills. `call` is a tool's name and its arguments."""

    text: str = "Hello."
    call: tuple | None = None
    thinking: bool = False
    uncached: int = 20
    read: int = 0
    written: int = 0
    output: int = 5

    @property
    def total(self):
        return self.uncached + self.read + self.written


def anthropic_reply(answer, number=1):
    content = [{"type": "text", "text": answer.text}]
    if answer.thinking:
        content.insert(0, {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"})
    if answer.call:
        name, arguments = answer.call
        content.append({"type": "tool_use", "id": f"c{number}", "name": name, "input": arguments})
    usage = {
        "input_tokens": answer.uncached,
        "cache_read_input_tokens": answer.read,
        "cache_creation_input_tokens": answer.written,
        "output_tokens": answer.output,
    }
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "claude"}
    stop = "tool_use" if answer.call else "end_turn"
    return {**head, "content": content, "stop_reason": stop, "usage": usage}


def openai_chat_reply(answer, number=1):
    message = {"role": "assistant", "content": answer.text, "refusal": None, "annotations": []}
    if answer.call:
        function = {"name": answer.call[0], "arguments": json.dumps(answer.call[1])}
        message["tool_calls"] = [{"id": f"c{number}", "type": "function", "function": function}]
    details = {"cached_tokens": answer.read, "cache_write_tokens": answer.written}
    usage = {
        "prompt_tokens": answer.total,
        "prompt_tokens_details": details,
        "completion_tokens": answer.output,
        "total_tokens": answer.total + answer.output,
    }
    head = {"id": f"chat_{number}", "object": "chat.completion", "created": 1, "model": "gpt"}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return {**head, "choices": [choice], "usage": usage}


def openai_responses_reply(answer, number=1):
    part = {"type": "output_text", "text": answer.text, "annotations": []}
    message = {"type": "message", "id": f"m{number}", "role": "assistant", "status": "completed"}
    output = [{**message, "content": [part]}]
    if answer.thinking:
        output.insert(
            0, {"type": "reasoning", "id": f"r{number}", "summary": [], "encrypted_content": "c2ln"}
        )
    if answer.call:
        call = {"type": "function_call", "call_id": f"c{number}", "name": answer.call[0]}
        output.append({**call, "arguments": json.dumps(answer.call[1])})
    usage = {
        "input_tokens": answer.total,
        "input_tokens_details": {
            "cached_tokens": answer.read,
            "cache_write_tokens": answer.written,
        },
        "output_tokens": answer.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": answer.total + answer.output,
    }
    head = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": "gpt"}
    return {**head, "status": "completed", "output": output, "usage": usage}


def gemini_reply(answer, number=1):
    parts = [{"text": answer.text}]
    if answer.call:
        call = {"id": f"c{number}", "name": answer.call[0], "args": answer.call[1]}
        parts.append({"functionCall": call})
    if answer.thinking:
        parts[-1]["thoughtSignature"] = "c2ln"
    usage = {
        "promptTokenCount": answer.total,
        "cachedContentTokenCount": answer.read,
        "candidatesTokenCount": answer.output,
    }
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    return {"responseId": f"g{number}", "candidates": [candidate], "usageMetadata": usage}


def bedrock_reply(answer, number=1):
    content = [{"text": answer.text}]
    if answer.thinking:
        thought = {"reasoningText": {"text": "Hm.", "signature": "c2ln"}}
        content.insert(0, {"reasoningContent": thought})
    if answer.call:
        name, arguments = answer.call
        content.append({"toolUse": {"toolUseId": f"c{number}", "name": name, "input": arguments}})
    usage = {
        "inputTokens": answer.uncached,
        "cacheReadInputTokens": answer.read,
        "cacheWriteInputTokens": answer.written,
        "outputTokens": answer.output,
        "totalTokens": answer.total + answer.output,
    }
    output = {"message": {"role": "assistant", "content": content}}
    return {"output": output, "stopReason": "end_turn", "usage": usage, "metrics": {"latencyMs": 1}}


REPLIES = {
    "anthropic": anthropic_reply,
    "openai_chat": openai_chat_reply,
    "openai_responses": openai_responses_reply,
    "gemini": gemini_reply,
    "gemini_cache": lambda answer, number: {"name": f"cachedContents/{number}"},
    "bedrock": bedrock_reply,
    "litellm": openai_chat_reply,
}


def stream_events(api, reply):
    """The events in which that API would stream `reply`, which must hold only text."""
    if api == "anthropic":
        opening = {**reply, "content": [], "usage": {**reply["usage"], "output_tokens": 1}}
        delta = {"type": "text_delta", "text": reply["content"][0]["text"]}
        return [
            {"type": "message_start", "message": opening},
            {
                "type": "content_block_start",
                "index": 0,
                "content_block": {"type": "text", "text": ""},
            },
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {
                "type": "message_delta",
                "delta": {"stop_reason": "end_turn"},
                "usage": reply["usage"],
            },
            {"type": "message_stop"},
        ]
    if api == "openai_chat":
        chunk = {**reply, "object": "chat.completion.chunk"}
        choice = {"index": 0, "delta": reply["choices"][0]["message"]}
        return [{**chunk, "choices": [choice], "usage": None}, {**chunk, "choices": []}]
    if api == "openai_responses":
        return [
            {"type": "response.created", "response": {**reply, "output": [], "usage": None}},
            {"type": "response.completed", "response": reply},
        ]
    if api == "gemini":
        so_far = {"promptTokenCount": reply["usageMetadata"]["promptTokenCount"]}
        opening = {"content": {"role": "model", "parts": [{"text": ""}]}}
        return [{**reply, "candidates": [opening], "usageMetadata": so_far}, reply]
    return [{"messageStart": {"role": "assistant"}}, {"metadata": {"usage": reply["usage"]}}]


class Loopback:
    """`with Loopback() as server`: give an SDK `server.url`, then read `server.bodies`.

    Each request gets the next of `server.answers`, or else `server.respond(api, body)`.
    """

    def __init__(self, respond=lambda api, body: Answer()):
        self.respond = respond
        self.answers = []
        self.bodies = []
        self.paths = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.loopback = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def anthropic(self):
        import anthropic

        return anthropic.Anthropic(base_url=self.url, api_key="dummy", max_retries=0)

    def openai(self):
        import openai

        return openai.OpenAI(base_url=f"{self.url}/v1", api_key="dummy", max_retries=0)

    def gemini(self):
        from google import genai

        return genai.Client(api_key="dummy", vertexai=False, http_options={"base_url": self.url})

    def bedrock(self):
        import boto3

        keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
        return boto3.client("bedrock-runtime", "us-east-1", endpoint_url=self.url, **keys)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        loopback = self.server.loopback
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        loopback.bodies.append(body)
        loopback.paths.append(self.path)
        path = self.path.partition("?")[0]
        api = next((api for end, api in _PATHS.items() if path.endswith(end)), "anthropic")
        answer = loopback.answers.pop(0) if loopback.answers else loopback.respond(api, body)
        reply = REPLIES[api](answer, len(loopback.bodies))
        kind, text = "application/json", json.dumps(reply)
        if body.get("stream") or "streamGenerateContent" in path:
            kind, text = "text/event-stream", ""
            for event in stream_events(api, reply):
                text += f"event: {event['type']}\n" if "type" in event else ""
                text += f"data: {json.dumps(event)}\n\n"
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass
