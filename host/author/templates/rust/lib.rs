//! The tools that wit/pack.wit declares.

mod http;

use std::{fs, io};

use exports::local::pack::tools::{Counts, Guest};

wit_bindgen::generate!({ generate_all });

struct Tools;

impl Guest for Tools {
    fn count(path: String) -> Result<Counts, String> {
        let text = fs::read_to_string(&path).map_err(|error| format!("cannot read {path}: {error}"))?;
        Ok(measure(&text))
    }

    fn append(path: String, line: String) -> Result<Counts, String> {
        let mut text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            read => read.map_err(|error| format!("cannot read {path}: {error}"))?,
        };
        let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
        if !text.is_empty() && !text.ends_with('\n') {
            text += ending;
        }
        text = text + &line + ending;
        fs::write(&path, &text).map_err(|error| format!("cannot write {path}: {error}"))?;
        Ok(measure(&text))
    }

    fn lookup(id: u32) -> Result<String, String> {
        let problem = match http::get("example.com", &format!("/notes/{id}")) {
            Ok(response) if response.status == 200 => return Ok(String::from_utf8_lossy(&response.body).into_owned()),
            Ok(response) => format!("the server answered {}", response.status),
            Err(problem) => problem,
        };
        Err(format!("cannot get note {id}: {problem}"))
    }
}

fn measure(text: &str) -> Counts {
    Counts { words: text.split_whitespace().count() as u32, lines: text.lines().count() as u32 }
}

export!(Tools);
