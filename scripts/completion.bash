# Bash completion for memprof and memprof-run. It reads the program's own --help, so it knows
# every command, option and view.
# shellcheck shell=bash

# The first words of a list in the help, such as "Views".
_memprof_list() {
    sed -n "/^$1:/,/^\$/s/^  \([^ ]*\).*/\1/p"
}

# The values that an option's line names: "--count=cycles|ops", or "text (default), json or csv".
_memprof_values() {
    sed -nE "/^  (-., )?$1=/ {
        s/^[^=]*=([a-z|]+\|[a-z]+) .*/\1/
        s/ \([^)]*\)//g
        s/^[^=]*=[^ ]* +([^:]*: )?//
        s/,? or |, /|/g
        /^[a-z-]+(\|[a-z-]+)+\$/ s/\|/ /gp
    }"
}

_memprof_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2")
}

# Whether an operand precedes the cursor. For run and try, all that follows one is the command's.
_memprof_has_operand() {
    local help=$1 index=$2 word
    for (( ; index < COMP_CWORD; index++)); do
        word=${COMP_WORDS[index]}
        if [[ $word != -* && $word != = ]]; then
            return 0
        elif [[ $word == = || $help == *" $word="* || $help =~ \ "$word",\ --[a-z-]+= ]]; then
            [[ ${COMP_WORDS[index + 1]} == = ]] || ((++index))
        fi
    done
    return 1
}

_memprof() {
    local program=${COMP_WORDS[0]/#\~/$HOME} command=run first=1 help values
    local word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]}
    COMPREPLY=()
    if [[ $program == *memprof-run ]]; then
        help=$("$program" --help-all 2>/dev/null)
    elif ((COMP_CWORD == 1)); then
        _memprof_offer "$("$program" --help | _memprof_list Commands) --help --version" "$word"
        return
    else
        command=${COMP_WORDS[1]} first=2
        help=$("$program" "$command" --help-all 2>/dev/null)
    fi
    [[ $command == try ]] && command=run
    if [[ $command == run ]] && _memprof_has_operand "$help" "$first"; then
        return
    fi
    # Bash makes three words of --view=objects.
    if [[ $word == = ]]; then
        word=
    elif [[ $option == = ]]; then
        option=${COMP_WORDS[COMP_CWORD - 2]}
    fi

    if [[ $option =~ ^--[a-z0-9-]+$ && $help == *" $option="* ]]; then
        [[ $option == --view ]] && values=$(_memprof_list Views <<<"$help")
        _memprof_offer "${values:-$(_memprof_values "$option" <<<"$help")}" "$word"
    elif [[ $word == -* ]]; then
        _memprof_offer "$(sed -nE 's/^  (-., )?(--[a-z0-9-]+).*/\2/p' <<<"$help")" "$word"
    elif [[ $command != run ]]; then
        _memprof_offer "$(sed -nE '2s/.* ([a-z]+(\|[a-z]+)+)$/\1/p' <<<"$help" | tr '|' ' ')" "$word"
    elif [[ $option != -o && $word != */* ]]; then
        mapfile -t COMPREPLY < <(compgen -c -- "$word")
    fi
}

# Where there is nothing to offer, file names are.
complete -o default -F _memprof memprof memprof-run
