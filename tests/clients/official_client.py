"""Drives the command in its arguments with the official MCP client, in both protocol eras, against the demo's shop."""

import asyncio
import json
import os
import sys
import tempfile
from typing import Any

from mcp import Client, StdioServerParameters, types


async def call(client: Client, tool: str, **arguments: object) -> dict[str, Any]:
    result = await client.call_tool(tool, arguments)
    [block] = result.content
    assert isinstance(block, types.TextContent)
    content: dict[str, Any] = json.loads(block.text)
    assert result.is_error == ("error" in content), content
    return content


async def exercise(command: list[str], mode: str, revision: str, export_dir: str) -> None:
    questions: list[str] = []
    answers = [False, True]
    reported: list[float] = []

    async def answer(context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        questions.append(params.message)
        return types.ElicitResult(action="accept", content={"ok": answers.pop(0)})

    async def note_progress(progress: float, total: float | None, message: str | None) -> None:
        reported.append(progress)

    environment = {name: os.environ[name] for name in ("PG_HOST", "PG_PORT", "PG_UNDO_DIR")}
    environment |= {"PG_EXPORT_DIR": export_dir, "LOG_LEVEL": "WARNING"}
    server = StdioServerParameters(command=command[0], args=command[1:], env=environment)
    async with Client(server, mode=mode, elicitation_callback=answer) as client:
        assert client.protocol_version == revision
        assert len((await client.list_tools()).tools) == 20

        assert "order_lines" in json.dumps(await call(client, "pg_schema"))
        assert "order_lines" in json.dumps(await call(client, "pg_join_path", tables=["customers", "products"]))
        price = await call(client, "pg_query", sql="SELECT price FROM products WHERE id = ?", params=[1])
        assert price["rows"] == [["24.90"]]
        assert (await call(client, "pg_query", sql="TABLE product"))["nearest"] == ["products"]

        small = await call(client, "pg_execute", sql="UPDATE products SET stock = stock + 1")
        assert small["rows_affected"] == 4 and not questions
        assert (await call(client, "pg_undo", id=small["undo"]))["undone"] == small["undo"]

        update = "UPDATE customers SET country = upper(country) WHERE id > 0"
        assert (await call(client, "pg_execute", sql=update))["kind"] == "declined"
        assert (await call(client, "pg_execute", sql=update))["rows_affected"] == 2000
        assert len(questions) == 2 and "customers" in questions[0] and "2000" in questions[0]

        resources = (await client.list_resources()).resources
        [content] = (await client.read_resource(str(resources[0].uri))).contents
        assert isinstance(content, types.TextResourceContents)
        assert json.loads(content.text)["table"] == "customers"

        export = {"sql": "TABLE orders", "file": f"{mode}.csv"}
        assert not (await client.call_tool("pg_export", export, progress_callback=note_progress)).is_error
        assert reported
    print(f"The official client works with revision {revision}")


async def main(command: list[str]) -> None:
    with tempfile.TemporaryDirectory() as export_dir:
        await exercise(command, "legacy", "2025-11-25", export_dir)
        await exercise(command, "auto", "2026-07-28", export_dir)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
