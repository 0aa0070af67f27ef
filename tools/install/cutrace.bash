# shellcheck shell=bash
# Completion for cutrace. Commands and options come from its own help.

_cutrace_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$*" -- "${COMP_WORDS[COMP_CWORD]}")
}

# Returns the position of the program that `record` is to run, or else of the current word.
_cutrace_program_position() {
    local position=2
    while ((position < COMP_CWORD)) && [[ ${COMP_WORDS[position]} == -* ]]; do
        case ${COMP_WORDS[position]} in
        --) position=$((position + 1)) && break ;;
        -o | --output | --max-size | --window | --label) position=$((position + 1)) ;;
        esac
        [[ ${COMP_WORDS[position]:-} != = ]] || position=$((position + 1))
        position=$((position + 1))
        # Bash splits a word at each '=', as in the value of --label.
        while [[ ${COMP_WORDS[position]:-} == = ]]; do position=$((position + 2)); done
    done
    echo "$position"
}

# With no offer, bash completes file names.
_cutrace() {
    local cutrace=${COMP_WORDS[0]} command=${COMP_WORDS[1]} current=${COMP_WORDS[COMP_CWORD]}
    local previous=${COMP_WORDS[COMP_CWORD - 1]} program=$COMP_CWORD
    COMPREPLY=()
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $command != record ]] || program=$(_cutrace_program_position)

    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        _cutrace_offer --help --version "$("$cutrace" --help | awk '/^  [a-z]/ { print $1 }')"
    elif ((program != COMP_CWORD)); then
        return
    elif [[ $command == export && ($previous == -f || $previous == --format) ]]; then
        _cutrace_offer json jsonl perfetto html c sqlite
    elif [[ $current == -* ]]; then
        _cutrace_offer --help "$("$cutrace" "$command" --help 2>/dev/null | sed -n 's/^  .\{4\}\(--[a-z-]*\).*/\1/p')"
    elif [[ $command == record && $current != */* ]]; then
        mapfile -t COMPREPLY < <(compgen -c -- "$current")
    fi
}

complete -o default -F _cutrace cutrace
