#!/bin/sh
# run.sh PROGRAMS 'NAME...' FLAG...: runs targets from the repository's root, with flags for libFuzzer.
set -eu

programs=$1 names=$2
shift 2
export LUA_PATH="./?.lua;./lua/?.lua;./lua/?/init.lua;;"
status=0

for FUZZ_TARGET in $names; do
	FUZZ_FOLDER=$CUDALAB_BUILD/fuzz/${FUZZ_QUICK:+quick/}$FUZZ_TARGET
	export FUZZ_TARGET FUZZ_FOLDER
	rm -rf "$FUZZ_FOLDER/seeds" "$FUZZ_FOLDER/findings"
	for part in seeds corpus findings scratch; do mkdir -p "$FUZZ_FOLDER/$part"; done
	longest=$("$CUDALAB_BUILD/bin/cudalab" spec/fuzz/seed.lua "$FUZZ_TARGET" "$FUZZ_FOLDER/seeds")
	# Lua frees what an input leaves only later, so its leaks are looked for once, at the exit.
	program=$programs/fuzz-$FUZZ_TARGET each_input=1
	[ -x "$program" ] || program=$programs/fuzz-lua each_input=0

	if "$program" -max_len="$longest" -timeout=20 -malloc_limit_mb=512 -detect_leaks="$each_input" \
		-artifact_prefix="$FUZZ_FOLDER/findings/" "$@" "$FUZZ_FOLDER/corpus" "$FUZZ_FOLDER/seeds" \
		>/dev/null 2>"$FUZZ_FOLDER/log" &&
		[ -z "$(ls "$FUZZ_FOLDER/findings")" ]; then
		echo "FUZZ $FUZZ_TARGET: $(grep '^Done' "$FUZZ_FOLDER/log")"
	else
		grep -v '^#[0-9]' "$FUZZ_FOLDER/log" | tail -n 100
		echo "FUZZ $FUZZ_TARGET failed; the inputs are in $FUZZ_FOLDER/findings"
		status=1
	fi
done
exit "$status"
