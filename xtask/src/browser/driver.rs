//! Headless Chromium, driven over WebDriver.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::files;
use crate::process::Run;

const FLAGS: [&str; 7] = [
    "--headless",
    "--window-size=1600,1040",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];

pub struct Browser {
    driver: Child,
    /// The address of the session.
    address: String,
}

/// An element of the page, as the path of its commands.
pub struct Element(String);

impl Browser {
    pub fn start() -> Result<Self> {
        let driver = Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn();
        let mut browser =
            Self { driver: driver.context("cannot start chromedriver")?, address: String::new() };
        let log = BufReader::new(browser.driver.stdout.as_mut().context("no pipe")?);
        let port = log.lines().map_while(Result::ok).find_map(|line| {
            Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned())
        });
        browser.address =
            format!("http://127.0.0.1:{}/session", port.context("chromedriver has no port")?);
        // Chromium's sandbox does not start as root.
        let root = rustix::process::geteuid().is_root().then_some("--no-sandbox");
        let options = json!({ "args": FLAGS.into_iter().chain(root).collect::<Vec<_>>() });
        let wanted =
            json!({ "capabilities": { "alwaysMatch": { "goog:chromeOptions": options } } });
        let session = browser.request("POST", "", Some(wanted))?;
        browser.address += &format!("/{}", session["sessionId"].as_str().context("no session")?);
        Ok(browser)
    }

    fn request(&self, method: &str, path: &str, body: Option<Value>) -> Result<Value> {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--show-error", "--noproxy", "*", "--request", method]);
        curl.args(body.iter().flat_map(|body| ["--json".into(), body.to_string()]));
        let mut answer: Value =
            serde_json::from_str(&curl.arg(format!("{}{path}", self.address)).capture()?.stdout)?;
        anyhow::ensure!(
            answer["value"]["error"].is_null(),
            "{path}: {}",
            answer["value"]["message"]
        );
        Ok(answer["value"].take())
    }

    pub fn open(&self, page: &Path) -> Result<()> {
        let url = format!("file://{}", page.display());
        self.request("POST", "/url", Some(json!({ "url": url }))).map(drop)
    }

    pub fn all(&self, selector: &str) -> Result<Vec<Element>> {
        let query = json!({ "using": "css selector", "value": selector });
        let found = self.request("POST", "/elements", Some(query))?;
        let ids = found
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|it| it.as_object()?.values().next()?.as_str());
        Ok(ids.map(|id| Element(format!("/element/{id}"))).collect())
    }

    pub fn first(&self, selector: &str) -> Result<Element> {
        self.all(selector)?
            .into_iter()
            .next()
            .with_context(|| format!("the page has no `{selector}`"))
    }

    pub fn click(&self, selector: &str) -> Result<()> {
        self.request("POST", &(self.first(selector)?.0 + "/click"), Some(json!({}))).map(drop)
    }

    pub fn press_tab(&self) -> Result<()> {
        let keys = ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": "\u{e004}" }));
        let actions = json!({ "actions": [{ "type": "key", "id": "keyboard", "actions": keys }] });
        self.request("POST", "/actions", Some(actions)).map(drop)
    }

    /// The text that can be seen.
    pub fn text(&self, selector: &str) -> Result<String> {
        let text = self.request("GET", &(self.first(selector)?.0 + "/text"), None)?;
        Ok(text.as_str().unwrap_or_default().into())
    }

    pub fn height(&self, selector: &str) -> Result<f64> {
        let rectangle = self.request("GET", &(self.first(selector)?.0 + "/rect"), None)?;
        rectangle["height"].as_f64().context("an element has no height")
    }

    pub fn screenshot(&self, path: &Path) -> Result<()> {
        let encoded = path.with_extension("base64");
        files::write(
            &encoded,
            self.request("GET", "/screenshot", None)?.as_str().unwrap_or_default(),
        )?;
        files::create(path, |draft| {
            Command::new("base64")
                .arg("--decode")
                .arg(&encoded)
                .stdout(std::fs::File::create(draft)?)
                .run()
        })?;
        Ok(std::fs::remove_file(encoded)?)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        _ = self.request("DELETE", "", None);
        _ = self.driver.kill();
        _ = self.driver.wait();
    }
}
