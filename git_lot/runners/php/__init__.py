"""PHP: PHPUnit, with Composer."""

from git_lot.runners.ecosystems import Ecosystem

ECOSYSTEM = Ecosystem(
    runners={"phpunit": "php|phpunit.*"},
    programs="php composer phpunit pest",
    noticed_programs="php phpunit",
    manifests="composer.json",
    dependency_files="composer.json composer.lock",
    variables="COMPOSER_HOME COMPOSER_CACHE_DIR",
    download_variables="COMPOSER_CAFILE",
    steering_variables="PHPRC PHP_INI_SCAN_DIR",
)
