import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.regex.Pattern;

/**
 * Tells what a Maven build did, in the events that events.py reads.
 *
 * It calls Maven by reflection, since it is compiled before a wrapper has fetched Maven itself.
 */
public class GitLotSpy implements org.apache.maven.eventspy.EventSpy {
    private static final List<String> TEST_GOALS =
        Arrays.asList("maven-surefire-plugin:test", "maven-failsafe-plugin:integration-test");
    private static final Pattern FAILED_CLASS =
        Pattern.compile("<testcase name=\"(|initializationError|([^\"]*)\" classname=\"\\2)\"[^>]*>\\s*<(error|failure)");

    private final String results = System.getenv("GIT_LOT_JVM_RESULTS");
    private final String selectedClasses = System.getenv("GIT_LOT_JVM_CLASSES");
    private final boolean ignoresFailures = "yes".equals(System.getenv("GIT_LOT_JVM_IGNORES_FAILURES"));
    private final AtomicInteger ignoredFailures = new AtomicInteger();
    private final Map<Object, Map<File, Long>> reportsBefore = new ConcurrentHashMap<>();
    private File events;
    private Object failureBehaviour;

    public void init(Context context) throws Exception {
        List<Object> processes = ownProcessAndAncestors();
        for (Object process : processes) {
            // A build that a test has started.
            if (new File(results, "maven-" + process + ".running").exists()) return;
        }
        if (!processes.isEmpty()) {
            File mark = new File(results, "maven-" + processes.get(0) + ".running");
            mark.createNewFile();
            mark.deleteOnExit();
        }
        events = File.createTempFile("maven-", ".events", new File(results));
    }

    public void onEvent(Object event) throws Exception {
        if (events == null || !event.getClass().getName().endsWith(".DefaultExecutionEvent")) return;
        try {
            follow(event, call(event, "getSession"), call(event, "getProject"));
        } catch (Exception error) {
            // Maven would only warn of it.
            write("incomplete", "this Maven can't be followed: " + error);
        }
    }

    public void close() throws IOException {
        if (events != null) write("end");
    }

    private void follow(Object event, Object session, Object project) throws Exception {
        String type = call(event, "getType").toString();
        if (type.equals("SessionStarted")) {
            // Even with --fail-at-end, a failed test keeps the modules that depend on its own from running.
            failureBehaviour = call(call(session, "getRequest"), "getReactorFailureBehavior");
            call(call(session, "getRequest"), "setReactorFailureBehavior", "FAIL_NEVER");
            for (Object module : (List<?>) call(session, "getProjects")) write("planned", directory(module));
        } else if (type.equals("SessionEnded")) {
            // It decides the exit status, with which a selection or an ignored failure must not stop the gate's script.
            int failures = ((List<?>) call(call(session, "getResult"), "getExceptions")).size();
            if (selectedClasses != null || (failures > 0 && failures == ignoredFailures.get())) return;
            call(call(session, "getRequest"), "setReactorFailureBehavior", failureBehaviour);
        } else if (type.equals("ProjectSucceeded") || type.equals("ProjectFailed")) {
            writeSources(project);
            if (type.equals("ProjectSucceeded")) write("ran", directory(project));
            else write("failed", directory(project), call(event, "getException"));
        } else if (type.startsWith("Mojo")) {
            Object mojo = call(event, "getMojoExecution");
            if (!TEST_GOALS.contains(call(mojo, "getArtifactId") + ":" + call(mojo, "getGoal"))) return;
            if (type.equals("MojoStarted")) beforeTests(session, project, mojo);
            else afterTests(session, project, mojo, (Throwable) call(event, "getException"));
        }
    }

    private void beforeTests(Object session, Object project, Object mojo) throws Exception {
        // Older Surefires ignore a crashed fork along with the failures.
        configure(mojo, "testFailureIgnore", "false");
        configure(mojo, "skipAfterFailureCount", "0");
        configure(mojo, "disableXmlReport", "false");
        configure(mojo, "trimStackTrace", "false");
        if (selectedClasses != null) {
            configure(mojo, "test", selectedClasses.replace(",", "*,") + "*");
            configure(mojo, "failIfNoSpecifiedTests", "false");
            configure(mojo, "failIfNoTests", "false");
        }
        reportsBefore.put(mojo, reports(session, project, mojo));
    }

    private void afterTests(Object session, Object project, Object mojo, Throwable failure) throws Exception {
        Map<File, Long> before = reportsBefore.remove(mojo);
        if (before == null) return;
        writeSources(project);
        boolean hasFailedClass = false;
        for (Map.Entry<File, Long> report : reports(session, project, mojo).entrySet()) {
            if (report.getValue().equals(before.get(report.getKey()))) continue;
            // A later step may remove or replace it.
            File copy = File.createTempFile("maven-", ".xml", new File(results));
            byte[] content = Files.readAllBytes(report.getKey().toPath());
            Files.write(copy.toPath(), content);
            hasFailedClass |= ignoresFailures && FAILED_CLASS.matcher(new String(content, "UTF-8")).find();
            write("report", directory(project), copy.getName());
        }
        write("ran", directory(project));
        if (failure == null) return;
        while (failure.getCause() != null) failure = failure.getCause();
        boolean isOfTests = failure.getClass().getName().endsWith(".MojoFailureException")
            && !String.valueOf(failure.getMessage()).contains("There was a timeout");
        if (isOfTests) write("tests-failed", directory(project), failure.getMessage());
        else write("incomplete", "the tests did not run to their end: " + failure.getMessage());
        if (!ignoresFailures || !isOfTests || hasFailedClass) return;
        if (isLastStep(session, mojo)) ignoredFailures.incrementAndGet();
        else write("incomplete", "failed tests kept Maven from the later steps of " + call(project, "getArtifactId"));
    }

    /** Of the module that the session is building, which a failure ends. */
    private static boolean isLastStep(Object session, Object mojo) throws Exception {
        Object executor = call(call(session, "getContainer"), "lookup", "org.apache.maven.lifecycle.LifecycleExecutor");
        String[] goals = ((List<?>) call(session, "getGoals")).toArray(new String[0]);
        Object plan = executor.getClass().getMethod("calculateExecutionPlan", session.getClass(), String[].class)
            .invoke(executor, session, goals);
        List<?> steps = (List<?>) call(plan, "getMojoExecutions");
        // Their names hold the plugin, the goal and the execution's id.
        return steps.get(steps.size() - 1).toString().equals(mojo.toString());
    }

    /** The time of each XML file in the directory for this execution's reports. */
    private static Map<File, Long> reports(Object session, Object project, Object mojo) throws Exception {
        Object setting = call(call(mojo, "getConfiguration"), "getChild", "reportsDirectory");
        Object evaluator = session.getClass().getClassLoader()
            .loadClass("org.apache.maven.plugin.PluginParameterExpressionEvaluator")
            .getConstructor(session.getClass(), mojo.getClass()).newInstance(session, mojo);
        Object place = call(evaluator, "evaluate", call(setting, "getValue"));
        if (place == null) place = call(evaluator, "evaluate", call(setting, "getAttribute", "default-value"));
        Map<File, Long> times = new HashMap<>();
        File[] files = inModule(project, place).listFiles();
        for (File file : files == null ? new File[0] : files) {
            if (file.getName().matches("TEST-.*\\.xml|failsafe-summary.*\\.xml")) times.put(file, file.lastModified());
        }
        return times;
    }

    private static void configure(Object mojo, String name, String value) throws Exception {
        Object configuration = call(mojo, "getConfiguration");
        Object setting = call(configuration, "getChild", name);
        if (setting == null) return;
        call(setting, "setValue", value);
        mojo.getClass().getMethod("setConfiguration", configuration.getClass()).invoke(mojo, configuration);
    }

    private void writeSources(Object project) throws Exception {
        String module = directory(project);
        write("output", module, inModule(project, call(call(project, "getBuild"), "getDirectory")));
        for (String kind : new String[] {"code", "tests"}) {
            String getter = kind.equals("code") ? "get" : "getTest";
            for (Object root : (List<?>) call(project, getter + "CompileSourceRoots")) {
                write(kind, module, inModule(project, root));
            }
            for (Object resource : (List<?>) call(project, getter + "Resources")) {
                write(kind, module, inModule(project, call(resource, "getDirectory")));
            }
        }
    }

    private static String directory(Object project) throws Exception {
        return String.valueOf(call(project, "getBasedir"));
    }

    private static File inModule(Object project, Object path) throws Exception {
        return new File(directory(project)).toPath().resolve(String.valueOf(path)).normalize().toFile();
    }

    /** Their ids; none on Java 8. */
    private static List<Object> ownProcessAndAncestors() throws Exception {
        List<Object> ids = new ArrayList<>();
        if (System.getProperty("java.version").startsWith("1.")) return ids;
        Class<?> handle = Class.forName("java.lang.ProcessHandle");
        Object process = handle.getMethod("current").invoke(null);
        while (process != null) {
            ids.add(handle.getMethod("pid").invoke(process));
            process = ((Optional<?>) handle.getMethod("parent").invoke(process)).orElse(null);
        }
        return ids;
    }

    /** Calls the method of that name whose parameters are as many strings. */
    private static Object call(Object target, String name, Object... strings) throws Exception {
        Class<?>[] types = new Class<?>[strings.length];
        Arrays.fill(types, String.class);
        Method method = target.getClass().getMethod(name, types);
        method.setAccessible(true);
        return method.invoke(target, strings);
    }

    private synchronized void write(Object... fields) throws IOException {
        List<String> quoted = new ArrayList<>();
        for (Object field : fields) {
            StringBuilder text = new StringBuilder();
            for (char letter : String.valueOf(field).toCharArray()) {
                boolean isPlain = letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
                text.append(isPlain ? String.valueOf(letter) : String.format("\\u%04x", (int) letter));
            }
            quoted.add("\"" + text + "\"");
        }
        try (FileOutputStream output = new FileOutputStream(events, true)) {
            output.write(("[" + String.join(",", quoted) + "]\n").getBytes("US-ASCII"));
        }
    }
}
