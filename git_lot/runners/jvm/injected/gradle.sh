# In front of `java`, which both `gradle` and a project's `gradlew` start with this property.
case $* in
*-Dorg.gradle.appname=*) ;;
*) exec "$real" "$@" ;;
esac
# The user's daemons, Gradle's and Kotlin's, would see the workspace where the sandbox shows the checkout.
# A cached configuration has none of our listeners.
exec "$real" "$@" --init-script "$init_script" --no-daemon -Pkotlin.compiler.execution.strategy=in-process \
    -Dorg.gradle.configuration-cache=false -Dorg.gradle.unsafe.configuration-cache=false
