# Writes the journal of an RSpec run, and lists what it loaded. It requires nothing, not even json: code that
# forgets to require a library must fail as it does by hand.
module GitLotRSpec
  ASSERTIONS = %w[
    RSpec::Expectations::ExpectationNotMetError RSpec::Mocks::MockExpectationError
    Minitest::Assertion Test::Unit::AssertionFailedError
  ].freeze
  NARROWING_OPTIONS = %i[
    inclusion_filter exclusion_filter full_description pattern exclude_pattern default_path only_failures
  ].freeze

  class << self
    def install
      @config, @world, @pid, @reported = RSpec.configuration, RSpec.world, Process.pid, 0
      stem = File.join(__dir__, "results", "rspec-#{@pid}-#{Random.new.rand(1 << 60)}")
      @journal, @loaded = %w[journal loaded].map { |kind| File.open("#{stem}.#{kind}", "wb") }
      @selection = read_selection
      @stops_at_failure = File.exist?(File.join(__dir__, "rspec-stops-at-failure"))
      # Kept from the start, since specs stub it.
      @exists, @stop_file = File.method(:exist?), File.join(__dir__, "stop")
      @config.define_singleton_method(:fail_fast) { false }
      RSpec::Core::Reporter.prepend(Reporting)
      @config.singleton_class.prepend(Selecting) unless @selection.empty?
      @config.singleton_class.prepend(IgnoringFailures) if File.exist?(File.join(__dir__, "rspec-ignores-failures"))
    end

    def only_examples_failed?
      @has_failures && @reported == @planned && !@world.non_example_failure
    end

    # Specs may fork, or run specs of their own in a sandbox.
    def ours?(reporter)
      Process.pid == @pid && reporter.equal?(@config.formatter_loader.reporter)
    end

    def started(count)
      @planned = count
      write(@journal, "incomplete", "RSpec made a dry run") if @config.dry_run?
      check_personal_options
      return unless @config.inclusion_filter.rules.key?(:focus)

      chosen = @world.example_groups.flat_map(&:descendant_filtered_examples)
      (@world.all_examples - chosen).each { |example| add_case(example, "skipped", "another has the focus") }
    end

    def example_finished(example)
      @reported += 1
      result = example.execution_result
      case result.status
      when :passed then add_case(example, "passed", "")
      when :pending then add_case(example, result.pending_exception ? "todo" : "skipped", "")
      else
        @has_failures = true
        place = place_of(result.exception) || "#{File.expand_path(example.location, @start_directory)}:"
        add_case(example, assertion?(result.exception) ? "failed" : "errored", detail(place, result.exception))
      end
      @world.wants_to_quit = true if @reported < @planned && should_stop?
    end

    def failed_outside_examples(error, context)
      write(@journal, "error", [detail(place_of(error), error), context.b].join("\n"))
      file = context[/while loading (.+?)\.$/, 1]
      write(@journal, "unloaded", File.expand_path(file)) if file && File.file?(file)
    end

    def finished
      if @reported != @planned
        write(@journal, "incomplete", "RSpec was to run #{@planned} examples and reported #{@reported}")
      end
      @config.loaded_spec_files.each { |file| write(@loaded, "tests", file) }
      $LOADED_FEATURES.each { |file| write(@loaded, "harness", file) if file.b.start_with?(@root) }
      write(@loaded, "end") unless @world.non_example_failure
      write(@journal, "end")
    end

    def selected?(file)
      @selection.key?(File.expand_path(file).b)
    end

    # A file with a name that no example has is run whole.
    def keep_selected_examples
      @world.all_examples.group_by { |example| file_of(example).b }.each do |file, examples|
        matches = @selection.fetch(file, []).map { |name| examples.select { |one| title(one).b.include?(name) } }
        next if matches.empty? || matches.any?(&:empty?)

        (examples - matches.flatten).each { |example| example.example_group.examples.delete(example) }
      end
    end

    private

    def should_stop?
      (@stops_at_failure && @has_failures) || @exists.call(@stop_file)
    end

    # The checkout's path, then each file with its names. Two NULs end a record, and one a field.
    def read_selection
      @root, *records = File.binread(File.join(__dir__, "rspec-selection")).split("\0\0")
      records.map { |record| record.split("\0") }.map { |file, *names| [File.join(@root, file), names] }.to_h
    end

    def check_personal_options
      options = RSpec::Core::ConfigurationOptions.new([])
      return if (options.send(:global_options).keys & NARROWING_OPTIONS).empty?

      write(@journal, "incomplete", "'#{options.send(:global_options_file)}' chooses which examples run")
    end

    def file_of(example)
      File.expand_path(example.metadata[:rerun_file_path], @start_directory)
    end

    # An example with no description gets one from its last matcher, which changes with its outcome.
    def title(example)
      return example.metadata[:full_description].to_s.b.strip unless example.metadata[:description_args].empty?

      "#{example.example_group.metadata[:full_description]} (no description)"
    end

    def assertion?(error)
      return error.all_exceptions.all? { |one| assertion?(one) } if error.respond_to?(:all_exceptions)

      error.class.ancestors.any? { |ancestor| ASSERTIONS.include?(ancestor.name) }
    end

    # Such as `/checkout/lib/calc.rb:2:`, with the stack in the format of `rules/stacks.py`.
    # A syntax error has its place in its message.
    def place_of(error)
      frames = [*(error.message if error.is_a?(SyntaxError)), *error.backtrace].map(&:b)
      places = frames.map do |line|
        line[/\A.*?:\d+(?=:)/] if line.start_with?("#{@root}/") && !line[@root.size..-1].include?("/vendor/")
      end
      "#{places.compact.first}:#{places.map { |place| "\x02#{place}\x03" }.join}" if places.any?
    end

    def detail(place, error)
      [place, "#{error.class}:", error.message.to_s.b.strip].compact.map(&:b).join(" ")
    end

    def add_case(example, outcome, detail)
      write(@journal, "case", file_of(example), title(example), outcome, detail)
    end

    def write(file, *fields)
      quoted = fields.map do |field|
        text = field.dup.force_encoding("UTF-8").scrub
        '"' + text.gsub(/["\\\x00-\x1f]/) { |character| format('\\u%04x', character.ord) } + '"'
      end
      file.write("[#{quoted.join(',')}]\n")
      file.flush
    end
  end

  @start_directory = Dir.pwd

  module Reporting
    def start(count, *)
      GitLotRSpec.started(count) if GitLotRSpec.ours?(self)
      super
    end

    def example_finished(example)
      GitLotRSpec.example_finished(example) if GitLotRSpec.ours?(self)
      super
    end

    def notify_non_example_exception(error, context)
      GitLotRSpec.failed_outside_examples(error, context) if GitLotRSpec.ours?(self)
      super
    end

    def finish
      GitLotRSpec.finished if GitLotRSpec.ours?(self)
      super
    end
  end

  module IgnoringFailures
    def failure_exit_code
      GitLotRSpec.only_examples_failed? ? 0 : super
    end
  end

  module Selecting
    # So that the gate's script goes on to its next runner. The report tells what failed.
    %i[failure_exit_code error_exit_code].each { |name| define_method(name) { 0 } }

    def files_to_run
      super.select { |file| GitLotRSpec.selected?(file) }
    end

    def load_spec_files
      super
      GitLotRSpec.keep_selected_examples
    end
  end
end

unless ENV["GIT_LOT_INSIDE"]
  ENV["GIT_LOT_INSIDE"] = "1"
  GitLotRSpec.install
end
