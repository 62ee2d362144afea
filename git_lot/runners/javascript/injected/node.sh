# Scripts often set NODE_OPTIONS for themselves, which drops our preloads. $preloads is set before this line.
scratch=${results%/*}
case $GIT_LOT_INSIDE:$NODE_OPTIONS in
?*:* | *"$scratch/node/preload.cjs"*) ;;
*) export NODE_OPTIONS="$preloads $NODE_OPTIONS" ;;
esac
# Under node's permission model, they must be allowed their own files.
for word in "$@" $NODE_OPTIONS; do
    case $word in
    --allow-fs-read*) exec "$real" "--allow-fs-read=$scratch/*" "--allow-fs-write=$results/*" "$@" ;;
    esac
done
exec "$real" "$@"
