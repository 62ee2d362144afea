"""C and C++: CMake and CTest."""

from git_lot.runners.ecosystems import Ecosystem

ECOSYSTEM = Ecosystem(
    runners={"ctest": "ctest"},
    programs="cmake ctest ninja meson cc gcc clang clang-format clang-tidy",
    noticed_programs="ctest",
    manifests="CMakeLists.txt",
    dependency_files="vcpkg.json conanfile.* conan.lock",
    variables="""
        CC CXX SDKROOT DEVELOPER_DIR CMAKE_PREFIX_PATH CMAKE_GENERATOR PKG_CONFIG_PATH VCPKG_ROOT CONAN_HOME
    """,
    steering_variables="GTEST_FILTER",
)
