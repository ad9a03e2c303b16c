# Puts this folder back at the front of PYTHONPATH after a script has replaced that variable.
# Bash reads it at start-up, through BASH_ENV. The run's own BASH_ENV is read at the end.

trainmedic_hook=${BASH_SOURCE[0]%/*}

trainmedic_keep_hook() {
    # `/.` marks an empty path. A command that tests for one adds no empty entry to it.
    if [[ ${PYTHONPATH-} == "$trainmedic_hook/." && ${1-} == *PYTHONPATH* ]]; then
        [[ $1 != *PYTHONPATH:+* && $1 != *PYTHONPATH+* && $1 != *\ -[nz]\ * ]] ||
            PYTHONPATH=$trainmedic_hook
    fi
    case ${PYTHONPATH-}: in
    "$trainmedic_hook":* | "$trainmedic_hook/.":*) ;;
    :) export PYTHONPATH=$trainmedic_hook/. ;;
    *) export PYTHONPATH=$trainmedic_hook:$PYTHONPATH ;;
    esac
}

[ ! -r "${TRAINMEDIC_BASH_ENV-}" ] || . "$TRAINMEDIC_BASH_ENV"

# The last argument keeps `$_` as it was, and the redirection keeps this out of `set -x`.
trap '{ trainmedic_keep_hook "$BASH_COMMAND" "$_" || : "$_"; } 2>/dev/null' DEBUG
