<?php
// PHP runs this before every script of the gate. For PHPUnit it asks for reports, and lists what was loaded.

namespace GitLot;

/** Takes an option out of the arguments, and returns its value. */
function take_option(array &$arguments, string ...$names): ?string
{
    foreach ($arguments as $at => $word) {
        $parts = explode('=', $word, 2);
        if (in_array($parts[0], $names, true)) {
            $taken = array_splice($arguments, $at, count($parts) === 2 ? 1 : 2);
            return $parts[1] ?? $taken[1] ?? null;
        }
    }
    return null;
}

function find_config(array $arguments): ?string
{
    $named = take_option($arguments, '-c', '--configuration') ?? '.';
    $paths = [$named, "$named/phpunit.xml", "$named/phpunit.dist.xml", "$named/phpunit.xml.dist"];
    return in_array('--no-configuration', $arguments, true) ? null : (current(array_filter($paths, 'is_file')) ?: null);
}

/** No option undoes a config's `stopOnFailure`, so PHPUnit is given a copy without it. Returns that copy's path. */
function replace_config_that_stops(array &$arguments): ?string
{
    if (!$config = find_config($arguments)) {
        return null;
    }
    $text = preg_replace('/\sstopOn\w+\s*=\s*["\'](?:true|1)["\']/', '', file_get_contents($config), -1, $count);
    if (!$count) {
        return null;
    }
    // Beside the original, since its paths start there.
    $copy = dirname(realpath($config)) . '/.git-lot-' . getmypid() . '.xml';
    file_put_contents($copy, $text);
    take_option($arguments, '-c', '--configuration');
    array_unshift($arguments, '--configuration', $copy);
    return $copy;
}

/** A pattern for those of `findings` that fail a run besides its failed tests, as `failOnRisky` makes one do. */
function fatal_findings(array $arguments): string
{
    $config = find_config($arguments);
    $settings = implode(' ', $arguments) . ($config ? file_get_contents($config) : '');
    preg_match_all('/(?|failOn(?:All)?(\w+)\s*=\s*["\'](?:true|1)|--fail-on-(?:all-)?([\w-]+))/', $settings, $found);
    $kinds = array_merge(['RunnerTriggeredWarning', 'PhpunitWarning', 'PhpunitError'], $found[1]);
    return '/' . str_replace('-', '', implode('|', $kinds)) . '/i';
}

/** What the run found, as names such as `hasTestFailedEvents`. */
function findings(string $report): array
{
    $facade = 'PHPUnit\TestRunner\TestResult\Facade'; // from PHPUnit 10 on
    if (class_exists($facade, false)) {
        $result = $facade::result();
        return array_filter(preg_grep('/^has/', get_class_methods($result)), function ($name) use ($result) {
            return $result->$name();
        });
    }
    $risky = 'PHPUnit.Framework.(RiskyTestError|OutputError|\w*Cover\w*)"';
    $marks = [
        'TestFailed' => "/<(failure|error) type=\"(?!$risky)/",
        'Risky' => "/<error type=\"$risky/",
        'Warning' => '/<warning/',
        'SkippedOrIncomplete' => '/<skipped/',
        'PhpunitError' => '/<testcase name="Error"/',
    ];
    return array_keys(array_filter($marks, function ($mark) use ($report) {
        return preg_match($mark, $report);
    }));
}

function only_tests_failed(string $stem, string $fatal): bool
{
    $report = is_file("$stem.xml") ? file_get_contents("$stem.xml") : '';
    $has_crashed = (error_get_last()['type'] ?? 0) === E_ERROR;
    $found = $report && !$has_crashed ? findings($report) : [];
    return preg_grep('/Test(Failed|Errored)/', $found) && !preg_grep($fatal, $found);
}

function bootstrap(): string
{
    $registry = 'PHPUnit\TextUI\Configuration\Registry'; // from PHPUnit 10 on
    if (class_exists($registry, false) && $registry::get()->hasBootstrap()) {
        return $registry::get()->bootstrap();
    }
    return $GLOBALS['__PHPUNIT_BOOTSTRAP'] ?? '';
}

function list_loaded(string $stem, string $directory): void
{
    $lines = [];
    foreach (get_declared_classes() as $name) {
        if (is_subclass_of($name, 'PHPUnit\Framework\TestCase')) {
            $class = new \ReflectionClass($name);
            // A project may ship a base class for its users' tests, and that holds none.
            if (!$class->isAbstract() && (preg_match('/Test$/', $name) || preg_grep('/^test/', get_class_methods($name)))) {
                $lines[] = ['tests', $class->getFileName()];
            }
        }
    }
    foreach (get_included_files() as $file) {
        $lines[] = ['harness', $file];
    }
    clearstatcache();
    if (is_file("$stem.xml") && filesize("$stem.xml")) {
        $lines[] = ['end'];
        chdir($directory);
        file_put_contents("$stem.bootstrap", bootstrap() ? realpath(bootstrap()) : '');
    }
    foreach ($lines as $at => $line) {
        $lines[$at] = json_encode($line, JSON_INVALID_UTF8_SUBSTITUTE) . "\n";
    }
    file_put_contents("$stem.loaded", $lines);
}

function instrument(): void
{
    $settings = json_decode(file_get_contents(__DIR__ . '/settings.json'), true);
    $stem = dirname(__DIR__) . '/results/phpunit-' . bin2hex(random_bytes(8));
    touch("$stem.loaded");

    $arguments = array_values(preg_grep('/^--stop-on-/', array_slice($_SERVER['argv'], 1), PREG_GREP_INVERT));
    $config = replace_config_that_stops($arguments);
    $fatal = $settings['ignores_failures'] ? fatal_findings($arguments) : '';
    $wanted = ['xml' => take_option($arguments, '--log-junit'), 'events' => take_option($arguments, '--log-teamcity')];
    $added = [$_SERVER['argv'][0], '--log-junit', "$stem.xml", '--log-teamcity', "$stem.events"];
    if ($settings['filter'] && !preg_grep('/^--filter/', $arguments)) {
        array_push($added, '--filter', "/{$settings['filter']}/");
    }
    $GLOBALS['argv'] = $_SERVER['argv'] = array_merge($added, $arguments);
    $GLOBALS['argc'] = $_SERVER['argc'] = count($_SERVER['argv']);

    [$pid, $directory] = [getmypid(), getcwd()];
    register_shutdown_function(function () use ($pid, $directory, $stem, $config, $wanted, $settings, $fatal) {
        if (getmypid() !== $pid) { // a test has forked
            return;
        }
        list_loaded($stem, $directory);
        if ($config) {
            unlink($config);
        }
        // The command's own reports, which a later step may read.
        foreach (array_filter($wanted) as $kind => $path) {
            is_dir(dirname($path)) || mkdir(dirname($path), 0777, true);
            is_file("$stem.$kind") && copy("$stem.$kind", $path);
        }
        // So that the gate's script goes on. It comes after the tests' own clean-up, and what that puts last.
        if ($settings['is_selection'] || ($fatal && only_tests_failed($stem, $fatal))) {
            register_shutdown_function('register_shutdown_function', function () {
                exit(0);
            });
        }
    });
}

if (
    !getenv('GIT_LOT_INSIDE')
    && preg_match('/^phpunit[\d.-]*(\.phar)?$/', basename($_SERVER['argv'][0] ?? ''))
    && !preg_grep('/^--(version|help|list-|atleast-version|check-version|migrate-|warm-)/', $_SERVER['argv'])
) {
    putenv('GIT_LOT_INSIDE=1');
    // Symfony's Process hands on only the variables that are here too.
    $_SERVER['GIT_LOT_INSIDE'] = '1';
    instrument();
}
