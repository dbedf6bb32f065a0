//! The Maven repository with the library and the starter.

use std::path::Path;

use anyhow::{Context, Result, bail};
use xshell::cmd;

use super::ndk::API_LEVEL;
use crate::project::{Project, STARTER_CARD_PATH, STARTER_PATH, VERSION};

pub const REPOSITORY_PATH: &str = "android/generated/maven";
const GROUP: &str = "sidetalk";
const LIBRARY_ARTIFACT: &str = "sidetalk-android";
const XML_DECLARATION: &str = r#"<?xml version="1.0" encoding="UTF-8"?>"#;

/// Writes the library's AAR and the starter's AAR into the repository, each with a POM.
pub fn publish_artifacts(project: &Project, library_aar: &Path) -> Result<()> {
    let dependencies = project.read_list("android/library/dependencies.txt")?;
    let license = "MIT AND CC-BY-SA-4.0 AND Unicode-3.0";
    publish_artifact(project, LIBRARY_ARTIFACT, library_aar, license, &dependencies)?;

    let contents = project.recreate_directory(project.target_dir.join("xtask/android-starter"))?;
    let assets = contents.join("assets/sidetalk-starter");
    project.copy_files(&[STARTER_CARD_PATH], &assets)?;
    // Android's build tools never compress `.jet` assets, so apps need no `noCompress` setting.
    project.shell.copy_file(STARTER_PATH, assets.join("starter.gguf.jet"))?;
    let starter_aar = contents.with_extension("aar");
    write_aar(project, &contents, "sidetalk.starter", API_LEVEL, &starter_aar)?;
    let dependency = format!("{GROUP}:{LIBRARY_ARTIFACT}:{VERSION}@aar");
    publish_artifact(project, "sidetalk-starter", &starter_aar, "CC-BY-SA-4.0", &[dependency])
}

/// Adds the mandatory files to the directory `contents`, and archives it as `output`.
pub fn write_aar(
    project: &Project,
    contents: &Path,
    package: &str,
    api_level: u32,
    output: &Path,
) -> Result<()> {
    let shell = &project.shell;
    let manifest = format!(
        r#"{XML_DECLARATION}
<manifest xmlns:android="http://schemas.android.com/apk/res/android" package="{package}">
  <uses-sdk android:minSdkVersion="{api_level}" />
</manifest>
"#
    );
    shell.write_file(contents.join("AndroidManifest.xml"), manifest)?;
    shell.write_file(contents.join("R.txt"), "")?;
    shell.create_dir(output.parent().context("the AAR's path has no parent")?)?;
    Ok(cmd!(shell, "jar --create --no-manifest --file {output} -C {contents} .").run()?)
}

fn publish_artifact(
    project: &Project,
    artifact: &str,
    aar: &Path,
    license: &str,
    dependencies: &[String],
) -> Result<()> {
    let dependencies = dependencies.iter().map(|notation| format_dependency(notation));
    let dependencies = dependencies.collect::<Result<String>>()?;
    let identifiers = format!("<groupId>{GROUP}</groupId><artifactId>{artifact}</artifactId>");
    let pom = format!(
        r#"{XML_DECLARATION}
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  {identifiers}<version>{VERSION}</version>
  <packaging>aar</packaging>
  <licenses><license><name>{license}</name></license></licenses>
  <dependencies>
{dependencies}  </dependencies>
</project>
"#
    );
    let versions =
        format!("<versioning><versions><version>{VERSION}</version></versions></versioning>");
    let (shell, directory) =
        (&project.shell, Path::new(REPOSITORY_PATH).join(GROUP).join(artifact));
    let metadata = format!("{XML_DECLARATION}\n<metadata>{identifiers}{versions}</metadata>\n");
    shell.write_file(directory.join("maven-metadata.xml"), metadata)?;
    shell.write_file(directory.join(format!("{VERSION}/{artifact}-{VERSION}.pom")), pom)?;
    Ok(shell.copy_file(aar, directory.join(format!("{VERSION}/{artifact}-{VERSION}.aar")))?)
}

/// Converts Gradle's notation, `GROUP:ARTIFACT:VERSION[@TYPE]`, to a POM element.
fn format_dependency(notation: &str) -> Result<String> {
    let (coordinates, file_type) = notation.split_once('@').unwrap_or((notation, "jar"));
    let [group, artifact, version] = Vec::from_iter(coordinates.split(':'))[..] else {
        bail!("dependency ({notation}) is not GROUP:ARTIFACT:VERSION");
    };
    Ok(format!(
        "    <dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId>\
         <version>{version}</version><type>{file_type}</type></dependency>\n"
    ))
}
