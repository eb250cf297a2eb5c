#!/bin/bash
# Writes 6db3104.tar.gz, which released.rs opens. Its keys, token and secret are throwaways.
#
#     make.sh NEURON ECHO
#
# NEURON is the binary of commit 6db3104. ECHO is that commit's neurons/echo, built, with the
# source path in its panic messages changed to /neuron-host.
# Never run it with a later binary: the archive is worth keeping only as that release wrote it.
set -euo pipefail
binary=$1 echo=$2 archive=$(realpath "$(dirname "$0")")/6db3104.tar.gz

# Proposals and undo records hold absolute paths, so the test unpacks to this same place.
root=/tmp/neuron-released
mkdir $root
cd $root
mkdir -p home/notes home/inbox ids
export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache}
export HOME=$root/home XDG_CONFIG_HOME=$root/config NEURON_WORKSPACE=$root/workspace

# Exit status 4 is a call that awaits approval.
neuron() { "$binary" "$@" --json || [ $? = 4 ]; }
field() { python3 -c "import json, sys; print(json.load(sys.stdin)$1, end='')"; }
install() { # NAME VERSION CAPABILITIES MAY_CALL, with the body of `run` on standard input
    mkdir source
    cat > source/manifest.yaml <<END
name: $1
version: $2
purpose: The $1 of a released workspace.
input_schema: { type: object, properties: { path: { type: string } } }
output_schema: {}
capabilities: [$3]
may_call: [$4]
END
    { echo 'async def run(ctx, path: str = ""):'; sed 's/^/    /'; } > source/body.py
    printf 'from body import run\n\ndef test_loads():\n    assert callable(run)\n' > source/test_birth.py
    neuron install source
    rm -r source
}

neuron install "$echo"
install greeter 1.0.0 "" "" <<< 'return "hello"'
neuron invoke greeter
install greeter 2.0.0 "" echo <<< 'return (await ctx.call("echo", text="ciao")).value'
neuron invoke greeter --trace nested
install counter 1.0.0 kv "" <<'END'
count = await ctx.kv.get("count", 0) + 1
await ctx.kv.set("count", count)
return count
END
install reader 1.0.0 '"fs-read:$path"' "" <<'END'
async with ctx.open(path) as file:
    return await file.read()
END
install writer 1.0.0 '"fs-write:$path"' "" <<'END'
async with ctx.open(path, "w") as file:
    await file.write("new")
return None
END
install retired 1.0.0 "" "" <<< 'return 0'
neuron state retired extinct --reason "no longer needed"
for sender in owner owner ada; do neuron invoke counter --sender $sender; done

printf granted > home/notes/granted
printf pending > home/inbox/pending
printf old > workspace/files/undone
neuron approvals approve --always \
    "$(neuron invoke reader --input '{"path": "~/notes/granted"}' | field "['proposal']['id']")"
neuron invoke reader --input '{"path": "~/notes/granted"}' --record | field "['invocation_id']" > ids/recorded
neuron invoke writer --input "{\"path\": \"$root/workspace/files/undone\"}" | field "['invocation_id']" > ids/undoable
neuron invoke reader --input '{"path": "~/inbox/pending"}' | field "['proposal']['id']" > ids/pending-run
neuron invoke writer --input '{"path": "~/inbox/staged"}' | field "['proposal']['id']" > ids/pending-commit
neuron approvals never fs-read --sender ada
printf throwaway | neuron secret set api --host api.example.com
neuron token create --sender ada --role agent | field "['token']" > ids/token
neuron budget report 0.25
date -u +%FT%TZ | tr -d '\n' > ids/written-at

# The pax format keeps file times to the nanosecond, which an undo compares.
tar --format=pax --owner=0 --group=0 --numeric-owner -czf "$archive" -- *
rm -r $root
