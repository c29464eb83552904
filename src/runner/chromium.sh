#!/bin/sh
# chromium.sh BROWSER ARGS...: becomes the browser, behind the gate. Chromium keeps only the last
# of a repeated switch, so the caller's are dropped or merged. The files beside this one hold the
# gate's flags and the names of the switches that they replace, one a line.
here=${0%/*}
browser=$1
shift

# Wrappers can stack; the first one decides.
for argument; do
  [ "$argument" = --writegate ] && exec "$browser" "$@"
done

replaced=" "
while IFS= read -r name; do replaced="$replaced$name "; done <"$here/replaced"

features='' keys=''
for argument; do
  shift
  case $argument in
  -*) switch=${argument#-} && switch=${switch#-} ;;
  *) switch='' ;;
  esac
  case $switch in
  disable-features=*) features=$features,${switch#*=} && continue ;;
  ignore-certificate-errors-spki-list=*) keys=$keys,${switch#*=} && continue ;;
  ?*) case $replaced in *" ${switch%%=*} "*) continue ;; esac ;;
  esac
  set -- "$@" "$argument"
done

while IFS= read -r flag; do
  case $flag in
  --disable-features=*) flag=$flag$features ;;
  --ignore-certificate-errors-spki-list=*) flag=$flag$keys ;;
  esac
  set -- "$flag" "$@"
done <"$here/flags"

# Chromium does not start as root with its sandbox on. A confined command is never root.
[ "$(command -p id -u)" = 0 ] && set -- --no-sandbox "$@"
exec "$browser" --writegate "$@"
