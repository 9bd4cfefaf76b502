# shellcheck shell=sh
# What the other parts of configure share.

say() {
	printf 'cudalab: %s\n' "$1" >&2
}

die() {
	say "$1"
	exit 1
}

# ask_user PROBLEM COMMAND
ask_user() {
	printf 'cudalab: %s. Run this, then make again:\n\n    %s\n\n' "$1" "$2" >&2
	exit 1
}

have() {
	command -v "$1" >/dev/null 2>&1
}

# Prints its argument as one word of a shell command.
quote() {
	case $1 in
	'' | *[!A-Za-z0-9_./=+-]*) printf "'%s'" "$(printf %s "$1" | sed "s/'/'\\\\''/g")" ;;
	*) printf %s "$1" ;;
	esac
}

# Naming /usr/include would move it ahead of the compiler's own headers.
include_flag() {
	[ "$1" = /usr/include ] || printf -- '-isystem %s ' "$(quote "$1")"
}

find_conda() {
	for program in micromamba mamba conda; do
		if have "$program"; then
			printf %s "$program"
			return
		fi
	done
	return 1
}

# conda_install WHAT FOLDER PACKAGE...
conda_install() {
	what=$1 folder=$2
	shift 2
	conda=$(find_conda) || die "$what is missing. Put micromamba, mamba or conda on PATH, and make will fetch it"
	set -- create --yes --prefix "$folder" --override-channels --channel conda-forge "$@"
	if [ "$SETUP" != install ]; then
		command=$conda
		for word; do command="$command $(quote "$word")"; done
		ask_user "$what is missing" "$command"
	fi
	say "installing $what from conda-forge into $folder"
	rm -rf "$folder"
	"$conda" "$@" >/dev/null || {
		rm -rf "$folder"
		die "$conda could not install $what"
	}
}
