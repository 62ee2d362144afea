"""Ruby: RSpec, with Bundler and Rake."""

from git_lot.runners.ecosystems import Ecosystem

ECOSYSTEM = Ecosystem(
    runners={"rspec": "rspec"},
    programs="ruby bundle bundler rake rspec",
    noticed_programs="rspec bundle",
    manifests="Gemfile",
    dependency_files="Gemfile Gemfile.lock gems.rb gems.locked *.gemspec",
    variables="""
        GEM_HOME GEM_PATH BUNDLE_PATH BUNDLE_APP_CONFIG BUNDLE_USER_HOME RBENV_ROOT RBENV_VERSION
    """,
    steering_variables="RUBYOPT RUBYLIB SPEC_OPTS BUNDLE_GEMFILE",
)
