//! Headless Chromium, driven through the DevTools protocol over a pair of pipes.

use crate::support::{Program, Running, wait_until};
use serde_json::{Value, json};
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{ChildStdout, Stdio};
use tempfile::TempDir;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --disable-dev-shm-usage \
    --remote-debugging-pipe --window-size=1300,900";

pub struct Browser {
    // In the order in which they must be dropped.
    replies: BufReader<ChildStdout>,
    chromium: Running,
    dir: TempDir,
    session: Option<Value>,
    last_id: u64,
    pages: usize,
    /// The URL of the server, if the page came from one. Any other request counts as an error.
    server: Option<String>,
    /// Every exception, dialog, logged error and request for anything but the page itself.
    errors: Vec<String>,
}

impl Browser {
    pub fn start() -> Self {
        let dir = tempfile::tempdir().unwrap();
        // Chromium refuses to run as root with its sandbox on.
        let sandbox = if dir.path().metadata().unwrap().uid() == 0 { "--no-sandbox" } else { "" };
        let script = format!(
            "exec \"$(command -v chromium || command -v chromium-browser)\" {FLAGS} {sandbox} \
             --user-data-dir=profile about:blank 3<&0 4>&1 </dev/null >&2"
        );
        let program = Program::new("sh", &["-c", &script]).dir(dir.path()).env("HOME", dir.path());
        let mut chromium = program.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let replies = BufReader::new(chromium.child.stdout.take().unwrap());
        let mut browser = Self {
            replies,
            chromium,
            dir,
            session: None,
            last_id: 0,
            pages: 0,
            server: None,
            errors: vec![],
        };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": target["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Page", "Runtime", "Network", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut request = json!({"id": self.last_id, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        // If this fails, the read below says why.
        let _ = write!(self.chromium.child.stdin.as_ref().unwrap(), "{request}\0");
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            assert_eq!(bytes.pop(), Some(0), "Chromium ended: {}", self.chromium.stderr());
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            if message["id"] == self.last_id {
                assert_eq!(message.get("error"), None, "{request}");
                return message["result"].take();
            }
            self.note(&message);
        }
    }

    fn note(&mut self, event: &Value) {
        let params = &event["params"];
        match event["method"].as_str().unwrap_or_default() {
            "Page.javascriptDialogOpening" => panic!("a script opened a dialog: {params}"),
            // Requests fail once the server has stopped, and the page itself reports that.
            "Log.entryAdded" if self.server.is_some() && params["entry"]["source"] == "network" => {
            }
            "Runtime.exceptionThrown" | "Log.entryAdded" => self.errors.push(params.to_string()),
            "Network.requestWillBeSent"
                if !self.is_own(params["request"]["url"].as_str().unwrap()) =>
            {
                self.errors.push(format!("requested {}", params["request"]["url"]));
            }
            _ => {}
        }
    }

    fn is_own(&self, url: &str) -> bool {
        // The browser loads its own icons, such as that of a date field, from `data:` URLs.
        let own = [self.server.as_ref().unwrap_or(&self.url()), "blob:", "data:"]
            .map(|it| url.starts_with(it));
        own.contains(&true)
    }

    /// Opens the page of a running server, and returns the folder that downloads go to.
    pub fn visit(&mut self, url: &str) -> std::path::PathBuf {
        let downloads = self.dir.path().join("downloads");
        self.server = Some(url.to_owned());
        self.call(
            "Page.setDownloadBehavior",
            json!({"behavior": "allow", "downloadPath": downloads}),
        );
        self.call("Page.navigate", json!({"url": url}));
        downloads
    }

    #[track_caller]
    pub fn wait_for(&mut self, condition: &str) {
        wait_until(condition, || self.eval(condition) == true);
    }

    pub fn reload(&mut self) {
        self.eval("window.isOld = true");
        self.call("Page.reload", json!({}));
        self.wait_for("!window.isOld && document.readyState == 'complete'");
    }

    pub fn press(&mut self, key: &str) {
        // The browser's own response to a key goes by its number and its text.
        let (number, text) = match key {
            "Tab" => (9, ""),
            "Enter" => (13, "\r"),
            "Escape" => (27, ""),
            " " => (32, " "),
            _ => (0, ""),
        };
        for (kind, text) in [("keyDown", text), ("keyUp", "")] {
            let event =
                json!({"type": kind, "key": key, "windowsVirtualKeyCode": number, "text": text});
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    pub fn resize(&mut self, width: u32) {
        let metrics =
            json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", metrics);
        self.eval("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))");
    }

    /// Types an address, such as `link=leaf2:9`, and waits until the page has followed it.
    pub fn follow(&mut self, address: &str) {
        self.eval(&format!("location.hash = {address:?}"));
        self.wait_for("history.state != null");
    }

    /// What a button of the dialog puts on the clipboard.
    pub fn copied_by(&mut self, button: &str) -> String {
        let clipboard =
            "{value: {writeText: async (text) => { window.copied = text; }}, configurable: true}";
        self.eval(&format!("Object.defineProperty(navigator, 'clipboard', {clipboard}) && 0"));
        self.click(button, "");
        self.eval("copied").as_str().unwrap().to_owned()
    }

    /// Whether the middle of an element is on the screen, with nothing on top of it.
    #[track_caller]
    pub fn sees(&mut self, selector: &str) -> bool {
        let is_on_top = format!(
            "{{ const it = document.querySelector({selector:?}); const box = it.getBoundingClientRect();
               it.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)) }}"
        );
        self.eval(&is_on_top) == true
    }

    /// The text of the first element that a CSS selector finds.
    #[track_caller]
    pub fn text(&mut self, selector: &str) -> String {
        self.texts(selector).into_iter().next().unwrap_or_else(|| panic!("no {selector}"))
    }

    /// Presses the mouse button at one point and lets it go at another, as the `nth` of a run of clicks.
    pub fn drag(&mut self, from: [i32; 2], to: [i32; 2], nth: u8) {
        for (kind, [x, y]) in [("mousePressed", from), ("mouseMoved", to), ("mouseReleased", to)] {
            let event = json!({"type": kind, "x": x, "y": y, "button": "left", "buttons": 1, "clickCount": nth});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    fn url(&self) -> String {
        format!("file://{}/{}.html", self.dir.path().display(), self.pages)
    }

    /// Opens a page from a file, as the reader of a ticket would.
    #[track_caller]
    pub fn open(&mut self, html: &str) {
        (self.pages, self.server) = (self.pages + 1, None);
        fs::write(self.dir.path().join(format!("{}.html", self.pages)), html).unwrap();
        let url = self.url();
        self.call("Page.navigate", json!({"url": url}));
        let loaded = format!("location.href == {url:?} && document.readyState == 'complete'");
        wait_until("the page to load", || self.eval(&loaded) == true);
    }

    /// The value of an expression. Fails if anything has gone wrong in the page so far.
    #[track_caller]
    pub fn eval(&mut self, expression: &str) -> Value {
        let params = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let mut reply = self.call("Runtime.evaluate", params);
        assert_eq!(reply.get("exceptionDetails"), None, "{expression}");
        assert_eq!(self.errors, [""; 0]);
        reply["result"]["value"].take()
    }

    /// The text of each element that a CSS selector finds.
    #[track_caller]
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({selector:?})].map(it => it.textContent)");
        serde_json::from_value(self.eval(&all)).unwrap()
    }

    /// Clicks the first element that the selector finds with this in its text.
    #[track_caller]
    pub fn click(&mut self, selector: &str, text: &str) {
        self.eval(&format!(
            "[...document.querySelectorAll({selector:?})].find(it => it.textContent.includes({}))
                .dispatchEvent(new MouseEvent('click', {{bubbles: true, cancelable: true}}))",
            json!(text)
        ));
    }

    /// Types over what a field holds.
    #[track_caller]
    pub fn fill(&mut self, id: &str, text: &str) {
        self.eval(&format!(
            "{{ const it = document.getElementById({id:?}); it.focus(); it.select(); }}"
        ));
        self.call("Input.insertText", json!({"text": text}));
    }
}

impl Drop for Browser {
    /// Chromium ends when its pipe closes, and takes its helpers along, which a kill would not.
    fn drop(&mut self) {
        drop(self.chromium.child.stdin.take());
        if !std::thread::panicking() {
            wait_until("Chromium to end", || self.chromium.child.try_wait().unwrap().is_some());
        }
    }
}
