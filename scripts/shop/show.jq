# Shows each tool's reply under its request. A request's id says what it is for.
def plain: if type == "string" then . else tojson end;
def members($indent):
  to_entries[]
  | if (.value | type) == "array" and (.value[0] | type | . == "object" or . == "array")
    then "\($indent)\(.key):", (.value[] | "\($indent)  \(tojson)")
    else "\($indent)\(.key): \(.value | plain | gsub("\n"; "\n  " + $indent))"
    end;

.id as $id
| ($requests[] | select(.id == $id) | select(.method == "tools/call") | .params) as $call
| "", "== \($id)", "> \($call.name)", ($call.arguments | members("    ")),
  (if .result.isError then "< error" else "< result" end), (.result.content[0].text | fromjson | members("    "))
