# Puts this folder back at the front of PYTHONPATH after a script has replaced that variable.
# Bash reads it at start-up, through BASH_ENV. The redirections keep it out of `set -x`.
{
    trainmedic_hook=${BASH_SOURCE[0]%/*}

    # `/.` marks a path that is otherwise empty.
    trainmedic_keep_hook() {
        case ${PYTHONPATH-}: in
        "$trainmedic_hook":* | "$trainmedic_hook/.":*) ;;
        :) export PYTHONPATH=$trainmedic_hook/. ;;
        *) export PYTHONPATH=$trainmedic_hook:$PYTHONPATH ;;
        esac
    }

    trainmedic_hide_hook() {
        case ${PYTHONPATH-} in
        "$trainmedic_hook/.") unset PYTHONPATH ;;
        "$trainmedic_hook":*) export PYTHONPATH=${PYTHONPATH#*:} ;;
        esac
    }

    # A command that reads the variable sees the script's own value, unless it only extends it.
    trainmedic_before() {
        case $1 in
        *\${PYTHONPATH+* | *\${PYTHONPATH:+*) trainmedic_hide_hook ;;
        *PYTHONPATH=*\$PYTHONPATH:* | *PYTHONPATH=*\${PYTHONPATH}:*) trainmedic_keep_hook ;;
        *PYTHONPATH=*:\$PYTHONPATH* | *PYTHONPATH=*:\${PYTHONPATH}*) trainmedic_keep_hook ;;
        *\$PYTHONPATH* | *\${PYTHONPATH*) trainmedic_hide_hook ;;
        *) trainmedic_keep_hook ;;
        esac
    }

    # The trap does not reach into functions, so a script that takes the variable for one folder
    # does without the hook.
    trainmedic_text=
    [ ! -f "$0" ] || read -r -d '' -n 200000 trainmedic_text <"$0" || :
    case $trainmedic_text in
    *PYTHONPATH/* | *PYTHONPATH[\"}]/* | *PYTHONPATH}\"/*) trainmedic_hide_hook ;;
    *cd\ ?PYTHONPATH* | *cd\ ??PYTHONPATH* | *cd\ ???PYTHONPATH*) trainmedic_hide_hook ;;
    # Most commands need only the test. The last argument keeps `$_` as it was.
    *) trap '{ [[ ${PYTHONPATH-} == "$trainmedic_hook"* && $BASH_COMMAND != *PYTHONPATH* ]] ||
        trainmedic_before "$BASH_COMMAND" "$_" || : "$_"; } 2>/dev/null' DEBUG ;;
    esac
    unset trainmedic_text
} 2>/dev/null

if { [ -r "${TRAINMEDIC_BASH_ENV-}" ]; } 2>/dev/null; then
    . "$TRAINMEDIC_BASH_ENV"
fi
