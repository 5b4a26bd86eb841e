# shellcheck shell=bash
# Completion for tacet and its daemons, from what each says of itself.

_tacet_words() {
    local command=("${COMP_WORDS[0]}")
    if [[ ${1##*/} == tacet ]] && ((COMP_CWORD > 1)); then
        command+=("${COMP_WORDS[1]}")
    fi
    if [[ $2 == -* ]]; then
        "${command[@]}" --help | grep -oE '(^| |\[)--?[[:alnum:]][[:alnum:]_-]*' | tr -d ' ['
    elif [[ ${1##*/} == tacet ]] && ((COMP_CWORD == 1)); then
        "${command[@]}" --help | awk '/^  / { print $1 }'
    elif [[ ${command[1]-} == fabric ]] && ((COMP_CWORD == 2)); then
        timeout 1 "${command[@]}" help | awk '{ print $1 }'
    elif [[ ${command[1]-} == queue ]] && ((COMP_CWORD == 2)); then
        echo status stop
    fi
}

_tacet() {
    mapfile -t COMPREPLY < <(compgen -W "$(_tacet_words "$@" 2>/dev/null)" -- "$2")
}

complete -o default -F _tacet tacet tacet-sm tacet-execd
