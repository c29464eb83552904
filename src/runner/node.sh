#!/bin/sh
# Stands for `node` on PATH, and puts the preload back for a script that has replaced NODE_OPTIONS.
here=${0%/*}
IFS= read -r preload <"$here/../node-option"
case ${NODE_OPTIONS-} in
*"$preload"*) ;;
*) export NODE_OPTIONS="${NODE_OPTIONS-} $preload" ;;
esac

# Only later folders are searched, so that the wrappers of nested runs never call each other back.
node=$(PATH=${PATH##*"$here":} && command -v node)
if [ -z "$node" ] || [ "$node" = "$0" ]; then
  echo "writegate: node is not on PATH" >&2
  exit 127
fi
exec "$node" "$@"
