# bash completion for git lot, git-lot and each git-lot-NAME.
# @NOTICE@

# Sets `offers`, `flags` and `repeats` for a command, or `offers` for an option that takes a value.
__git_lot_lookup() {
	case $1 in
	@COMMANDS@
	*) return 1 ;;
	esac
}

__git_lot_names() {
	# Git's own wrapper follows `git -C` and `--git-dir`.
	local git=git
	declare -F __git >/dev/null && git=__git
	case $1 in
	@LISTINGS@
	esac 2>/dev/null
}

# Offers each line of input that goes on from `cur`. Not by `compgen -W`, which would expand a ref's name.
__git_lot_offer() {
	local name
	while IFS= read -r name; do
		if [[ $name && $lead$name == "$cur"* ]]; then
			printf -v name %q "$lead$name"
			COMPREPLY+=("$name ")
		fi
	done
}

# Takes the command's place in the table, then its words up to the cursor.
__git_lot_complete() {
	local command=$1 cur=${!#} IFS=$' \t\n' lead= option= operands= only_operands= offers flags repeats word
	shift
	for word in "${@:1:$#-1}"; do
		if [[ $option ]]; then
			option=
		elif [[ $word == -- ]]; then
			only_operands=yes
		elif [[ $word == -* ]]; then
			__git_lot_lookup "$command:$word" && option=$word
		elif __git_lot_lookup "$command/$word"; then
			command=$command/$word
		else
			operands=yes
		fi
	done
	if [[ ! $option && $cur == --*=* ]]; then
		option=${cur%%=*} cur=${cur#*=}
	fi
	COMPREPLY=()
	__git_lot_lookup "$command${option:+:$option}" || return 0
	if [[ ! $option && ! $only_operands && ($cur == -* || ! $offers) ]] ||
		[[ ! $option && $operands && ! $repeats ]]; then
		offers=$flags
	fi
	for word in $offers; do
		case $word in
		@files)
			compopt -o filenames +o nospace 2>/dev/null
			while IFS= read -r word; do COMPREPLY+=("$word"); done < <(compgen -f -- "$cur")
			return 0
			;;
		@*)
			[[ $word == @refs && $cur == *..* ]] && lead=${cur%..*}..
			__git_lot_offer < <(__git_lot_names "${word#@}")
			;;
		*) __git_lot_offer <<<"$word" ;;
		esac
	done
	# Git asks for file names when nothing else is offered.
	compopt +o default +o bashdefault 2>/dev/null
	return 0
}

# Git's completion calls this, with its own `words` and `cword`.
_git_lot() {
	local start=$((${__git_cmd_idx:-1} + 1))
	__git_lot_complete lot "${words[@]:start:cword-start}" "$cur"
}

__git_lot_program() {
	local cur words cword program=${1##*/}
	_get_comp_words_by_ref -n =: cur words cword
	program=${program#git-}
	__git_lot_complete "${program/-//}" "${words[@]:1:cword-1}" "$cur"
}

complete -o nospace -F __git_lot_program git-lot @PROGRAMS@
