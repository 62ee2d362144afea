case :$PYTHONPATH: in
*":$GIT_LOT_PYTHON:"*) ;;
*) export PYTHONPATH="$GIT_LOT_PYTHON${PYTHONPATH:+:$PYTHONPATH}" ;;
esac
exec "$real" "$@"
