"""Spark's own launchers, and the applications that tests give them."""

import shutil
from pathlib import Path

from support.processes import finish, start
from support.sessions import ARTIFACT, DELTA_SETTINGS, JAR, LOCAL_SETTINGS, ROOT, SPARK_HOME

EXAMPLES = ROOT / "spark-examples"
PACKAGE = f"dev.ochre:{ARTIFACT}:0.1.0"


def launch(program, *args, cwd, conf=DELTA_SETTINGS, home=SPARK_HOME, env=None, **options):
    """Runs `spark-submit` or one of its siblings to a successful end, and returns its output."""
    settings = [f"--conf={key}={value}" for key, value in {**LOCAL_SETTINGS, **conf}.items()]
    command = [home / "bin" / program, *settings, *args]
    return finish(start(command, cwd=cwd, env={"SPARK_HOME": str(home), **(env or {})}, **options))


def publish(home):
    """Lays the jar out as `./build.sh install` does, but in a home directory of the test's own.

    Returns the environment in which `--packages` finds it there.
    """
    group, artifact, version = PACKAGE.split(":")
    directory = Path(home, ".m2", "repository", *group.split("."), artifact, version)
    directory.mkdir(parents=True)
    shutil.copy(JAR, directory / f"{artifact}-{version}.jar")
    (directory / f"{artifact}-{version}.pom").write_text(
        f"<project><modelVersion>4.0.0</modelVersion><groupId>{group}</groupId>"
        f"<artifactId>{artifact}</artifactId><version>{version}</version></project>"
    )
    return {"SPARK_SUBMIT_OPTS": f"-Duser.home={home} -Djava.io.tmpdir={home}"}


def build_application(source, directory, libraries="", api=JAR, uses=()):
    """Compiles a Java or Scala file and those it uses against Spark, `api` and a class path.
    Returns their jar."""
    class_path, classes = f"{SPARK_HOME}/jars/*:{api}:{libraries}", directory / "classes"
    compiler = {
        ".java": ["javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", class_path],
        ".scala": ["java", "-XX:TieredStopAtLevel=1", "-cp", class_path, "scala.tools.nsc.Main"]
        + ["-usejavacp", "-deprecation", "-Xfatal-warnings"],
    }
    classes.mkdir()
    finish(start([*compiler[source.suffix], "-d", classes, source, *uses]))
    archive = Path(shutil.make_archive(directory / source.stem, "zip", classes))
    return archive.rename(archive.with_suffix(".jar"))
