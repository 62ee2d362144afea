"""Python: pytest and unittest, with Django, tox and the package managers."""

from git_lot.runners.ecosystems import Ecosystem

ECOSYSTEM = Ecosystem(
    runners={"pytest": r"pytest(-3)?|py\.test", "unittest": r"unittest|manage\.py|django(-admin)?"},
    programs="""
        python pypy pytest py.test tox nox uv uvx poetry pdm hatch pipenv pip coverage ruff mypy pyright ty
        black isort flake8 pylint sphinx-build mkdocs codespell
    """,
    manifests="pyproject.toml setup.py setup.cfg requirements.txt manage.py",
    dependency_files="""
        pyproject.toml setup.py setup.cfg *requirements*.txt requirements*.in constraints*.txt Pipfile*
        uv.lock poetry.lock pdm.lock pylock*.toml
    """,
    suffixes=".py",
    variables="CONDA_PREFIX PYENV_ROOT PYENV_VERSION UV_CACHE_DIR UV_PYTHON_INSTALL_DIR",
    download_variables="""
        REQUESTS_CA_BUNDLE PIP_CERT PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_FIND_LINKS PIP_TRUSTED_HOST
        PIP_NO_INDEX UV_NATIVE_TLS UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL UV_FIND_LINKS
        UV_OFFLINE UV_PYTHON_INSTALL_MIRROR
    """,
    steering_variables="""
        PYTEST_ADDOPTS PYTEST_PLUGINS PYTEST_DISABLE_PLUGIN_AUTOLOAD PYTHONPATH PYTHONHOME PYTHONSTARTUP
        PYTHONOPTIMIZE PYTHONWARNINGS PYTHONUSERBASE PYTHONSAFEPATH PYTHONPYCACHEPREFIX PYTHONINSPECT
        DJANGO_SETTINGS_MODULE COVERAGE_RCFILE COVERAGE_PROCESS_START TOXENV TOX_* NOXSESSION UV_ENV_FILE
    """,
    litter="__pycache__ *.pyc .pytest_cache .mypy_cache .ruff_cache .tox .nox .hypothesis .coverage",
    installed="*.egg-info",
    environment_signs="pyvenv.cfg",
)
