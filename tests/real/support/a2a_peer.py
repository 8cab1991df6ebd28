"""The Python a2a-sdk as an outside agent: `serve streaming|blocking`, or `call CARD TOKEN`."""
import asyncio
import json
import os
import socket
import sys
import uuid

from a2a import types
from google.protobuf.json_format import MessageToDict, ParseDict


async def call(card, token):
    """Makes a call for each line of stdin, and prints all its results on one line."""
    import httpx
    from a2a.client import ClientConfig, create_client

    while line := await asyncio.to_thread(sys.stdin.readline):
        job, results = json.loads(line), []
        http = httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=90)
        client = await create_client(card, ClientConfig(httpx_client=http, streaming=job.get("streaming", True)))
        method = getattr(client, job["method"])
        kind = {
            "send_message": types.SendMessageRequest,
            "subscribe": types.SubscribeToTaskRequest,
            "get_task": types.GetTaskRequest,
            "list_tasks": types.ListTasksRequest,
            "cancel_task": types.CancelTaskRequest,
        }[job["method"]]
        try:
            answer = method(ParseDict(job["params"], kind()))
            if hasattr(answer, "__aiter__"):
                async for event in answer:
                    results.append(MessageToDict(event))
                    print("event", json.dumps(results[-1]), flush=True)
            else:
                results.append(MessageToDict(await answer))
        except Exception as error:
            results.append({"error": repr(error)})
        print("done", job["id"], json.dumps(results), flush=True)


def serve(mode):
    import uvicorn
    from a2a.helpers import new_task_from_user_message, new_text_message
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
    from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
    from starlette.applications import Starlette

    class Executor(AgentExecutor):
        async def execute(self, context, queue):
            text = context.get_user_input()
            print("got", text, context.context_id, flush=True)
            if text == "hello":
                return await queue.enqueue_event(new_text_message("hello yourself"))
            if not context.current_task:
                await queue.enqueue_event(new_task_from_user_message(context.message))
            task = TaskUpdater(queue, context.task_id, context.context_id)
            say = lambda words: task.new_agent_message([types.Part(text=words)])
            if text == "book":
                return await task.requires_input(say("which day?"))
            await task.start_work(say(f"working on {text}"))
            while text.startswith("slow") and not os.path.exists(text):
                await asyncio.sleep(0.05)
            files = [part for part in context.message.parts if part.HasField("raw")]
            name = str(uuid.uuid4())
            await task.add_artifact([types.Part(text="did ")], name)
            await task.add_artifact([types.Part(text=text), *files], name, append=True)
            await task.complete()

        async def cancel(self, context, queue):
            print("cancelled", flush=True)
            await TaskUpdater(queue, context.task_id, context.context_id).cancel()

    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    card = types.AgentCard(
        name="Travel",
        description="Books trains",
        version="1",
        capabilities=types.AgentCapabilities(streaming=mode == "streaming"),
        supported_interfaces=[types.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")],
    )
    handler = DefaultRequestHandler(Executor(), InMemoryTaskStore(), card)
    app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])
    print("ready at", url, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


if sys.argv[1] == "serve":
    serve(sys.argv[2])
else:
    asyncio.run(call(*sys.argv[2:]))
