"""Usage: interface.py < REFLECTION. Lists the bindings, the offsets of uniforms and the locations."""

import json
import sys

reflection = json.load(sys.stdin)
for resource in sorted(reflection["resources"], key=lambda resource: resource["binding"]["binding"]):
    members = [f"{member['name']}@{member['offset']}" for member in resource["type"].get("members", [])]
    print(resource["binding"]["binding"], resource["name"], *members)
for entry in reflection["entry_points"]:
    inputs = [f"{it['name']}={it['slot']['location']}" for it in entry["inputs"]]
    located = [it for it in entry["outputs"] if "Location" in it["slot"]]
    print(entry["stage"], *inputs, "->", *(f"{it['name']}={it['slot']['Location']['location']}" for it in located))
