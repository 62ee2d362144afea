"""What tests need beyond Python, git and make. Outside CI, a test that lacks something is skipped."""

import re
import shutil
from functools import cache
from pathlib import Path

from git_lot.gates.sandbox import bubblewrap_fault

ROOT = Path(__file__).parent.parent
# A pattern for test ids, and the programs or paths that those tests need.
NEEDS = {
    r"\bbubblewrap|hides_the_real|why_a_gate_ran|full_disk|test_setup": ["bubblewrap"],
    r"lfs|attribute_that_the_base|landing/test_(races|hooks)|test_setup": ["git-lfs"],
    r"landing/test_lfs": [".tools/lfs-server"],
    r"sign|test_(trust|audit|approve|setup|what_it_takes)": ["ssh-keygen"],
    r"reftable|landing/test_(hooks|local)": [".tools/current-git"],
    r"landing/test_(pull_requests|merge_queue)": [".tools/gitea"],
    r"landing/test_merge_queue.*fork": ["bubblewrap"],
    r"cluster/.*tls": ["openssl"],
    r"landing/test_ci": ["actionlint"],
    r"verify/test_doubt.*\bnode\b": ["node", "npm"],
    r"verify/test_doubt.*\bgo\b": ["go"],
    r"verify/test_doubt.*\bcargo\b": ["cargo"],
    r"test_monorepos.*(npm|yarn)": ["npm", ".tools/node"],
    r"test_monorepos.*(\[go|test_go)": ["go"],
    r"test_monorepos.*cargo": ["cargo", "rustfmt"],
    r"runners/": ["node", "go", "cargo", ".tools/node"],
    r"plain_judge/.*\bjest\b": ["node", "npm", ".tools/node"],
    r"plain_judge/.*\bgo\b": ["go"],
    r"plain_judge/.*flock": ["flock"],
    r"test_expected_values.*other_runners": ["node", "go", "cargo", ".tools/node"],
    r"test_watched.*go_keeps": ["go"],
    r"protection/test_cargo_(runs|and_go)|test_linters.*\bcargo\b": ["cargo"],
    r"protection/test_(go_|cargo_and_go)": ["go"],
    r"test_linters.*(\[(eslint|prettier|tsc|npm)|base_config_loads)": ["node", ".tools/node"],
    r"protection/test_(javascript_runs|watched.*javascript)": ["node", ".tools/node"],
    r"test_(remembered|changing_ids).*other_runners": ["node", "go", "cargo", ".tools/node"],
    r"environments/test_(node_modules|prepare|requests)": ["npm", ".tools/node"],
    r"test_lockfile_fit.*node_modules": ["npm", ".tools/node"],
    r"test_lockfile_fit.*poetry": ["poetry"],
    r"test_lockfile_fit.*composer": ["composer"],
    r"test_lockfile_fit.*bundler": ["bundle", "gem"],
    r"environments/test_(reuse|generated)": ["cargo", "cc"],
    r"test_kept_products.*test_cargo": ["cargo"],
    r"test_kept_products.*test_cmake": ["cmake", "ctest", "cc"],
    r"test_kept_products.*Ninja": ["ninja"],
    r"test_kept_products.*test_go": ["go", "cc"],
    r"world/test_run.*npm": ["npm"],
    r"world/test_run.*cargo": ["cargo"],
    r"runners/test_rspec": ["rspec", "bundle", "rake"],
    r"runners/test_stopping.*rspec": ["rspec"],
    r"runners/test_phpunit": ["phpunit", "composer"],
    r"runners/test_ctest": ["cmake", "ctest", "cc"],
    r"runners/test_nextest": ["cargo-nextest"],
    r"runners/test_maven": ["mvn", "javac", "/usr/share/maven-repo/org/junit"],
    r"runners/test_gradle": [".tools/gradle", "javac", "/usr/share/maven-repo/org/junit"],
    r"platforms/.*busybox": ["busybox"],
    r"without_access_times": ["chattr"],
    r"platforms/.*newest_python": [".tools/python"],
    r"test_completions": ["zsh", "fish"],
    r"manual/test_(install|setup|sources)": ["man", "mandoc"],
}


@cache
def _is_there(need):
    if need == "bubblewrap":
        return not bubblewrap_fault()
    return (ROOT / need).exists() if "/" in need else bool(shutil.which(need))


def lacking(test_id):
    wanted = {need for pattern, needs in NEEDS.items() if re.search(pattern, test_id) for need in needs}
    return sorted(need for need in wanted if not _is_there(need))
