"""Java and the other JVM languages: Maven and Gradle."""

from git_lot.runners.ecosystems import Ecosystem

ECOSYSTEM = Ecosystem(
    runners={"gradle": "gradlew?", "maven": "mvnw?"},
    programs="java mvn gradle",
    noticed_programs="mvn gradle",
    manifests="pom.xml build.gradle build.gradle.kts",
    dependency_files="pom.xml build.gradle* gradle.lockfile *.versions.toml",
    variables="""
        JAVA_HOME GRADLE_HOME GRADLE_USER_HOME MAVEN_HOME MAVEN_USER_HOME M2_HOME ANDROID_HOME
        ANDROID_SDK_ROOT
    """,
    download_variables="MVNW_REPOURL",
    steering_variables="""
        JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS JAVA_OPTS CLASSPATH MAVEN_OPTS MAVEN_ARGS
        MAVEN_CONFIG GRADLE_OPTS
    """,
)
