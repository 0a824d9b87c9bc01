//! The scripts that a folder links but does not hold. They come from the user's database over prod, as for a push.
//!
//! One thread talks to the server. A link costs only its script's interface, and source is fetched to be shown.

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::thread;
use std::time::Instant;

use argot_client::messages::Script;
use argot_client::{Client, Code, Database, Error, Settings};
use argot_vm::{Interface, ScriptPath};

use super::answers::{Answer, Answers};
use super::{Wake, as_shown};
use crate::Document;
use crate::limits::{ANSWER_LIFE, FAILURE_LIFE, SOURCE_LIFE};

pub struct Stored {
    questions: Sender<Question>,
    scripts: Answers<Option<Found>>,
    /// By hash.
    sources: Answers<Arc<Document>>,
    listings: Answers<Arc<[String]>>,
}

#[derive(Clone)]
pub struct Found {
    script: Script,
    pub interface: Arc<Interface>,
}

type Question = Box<dyn FnOnce(&mut Line) + Send>;

struct Line {
    settings: Box<dyn Fn() -> Result<Settings, Error> + Send>,
    client: Option<Client>,
    /// The questions that wait behind one that found no server fail with it, and not each after its own timeout.
    outage: Option<(Instant, String)>,
}

/// Those of these scripts that a push would link. Without a login there are none.
pub fn beyond_folder(client: &Client, paths: &[ScriptPath]) -> Result<Vec<(Script, Interface)>, Error> {
    of_own_database(|database| client.interfaces(database, paths))
}

fn of_own_database<T: Default>(ask: impl Fn(&Database) -> Result<T, Error>) -> Result<T, Error> {
    let answer = match ask(&Database::Own) {
        // A worker or an admin has no database.
        Err(Error::Refused { code, .. }) if code != Code::NotFound => ask(&Database::Prod),
        answer => answer,
    };
    if matches!(answer, Err(Error::NoToken | Error::Refused { code: Code::NotFound, .. })) {
        Ok(T::default())
    } else {
        answer
    }
}

impl Stored {
    pub fn new(settings: impl Fn() -> Result<Settings, Error> + Send + 'static, wake: Wake) -> Stored {
        let (questions, asked) = channel::<Question>();
        thread::spawn(move || {
            let mut line = Line { settings: Box::new(settings), client: None, outage: None };
            for question in asked {
                question(&mut line);
                wake();
            }
        });
        let (scripts, listings) = (Answers::new(ANSWER_LIFE), Answers::new(ANSWER_LIFE));
        Stored { questions, scripts, sources: Answers::new(SOURCE_LIFE), listings }
    }

    pub fn script(&self, path: &ScriptPath) -> Answer<Option<Found>> {
        let paths = [path.clone()];
        self.ask(&self.scripts, path.key(), move |client| {
            Ok(beyond_folder(client, &paths)?.pop().map(|(script, it)| Found { script, interface: Arc::new(it) }))
        })
    }

    pub fn source(&self, found: &Found) -> Answer<Arc<Document>> {
        let scripts = [found.script.clone()];
        self.ask(&self.sources, &found.version(), move |client| {
            Ok(Arc::new(as_shown(&client.sources(&scripts)?.concat())))
        })
    }

    pub fn has_source(&self, found: &Found) -> bool {
        self.sources.has(&found.version())
    }

    pub fn paths(&self, folder: &ScriptPath) -> Answer<Arc<[String]>> {
        let folders = [folder.clone()];
        self.ask(&self.listings, folder.key(), move |client| {
            Ok(of_own_database(|database| client.stored(database, &folders))?.into_iter().map(|it| it.path).collect())
        })
    }

    pub fn doubt(&self) {
        self.questions.send(Box::new(|line| (line.client, line.outage) = (None, None))).ok();
        self.scripts.expire();
        self.listings.expire();
    }

    fn ask<T: Clone + Send + 'static>(
        &self,
        answers: &Answers<T>,
        key: &str,
        request: impl FnOnce(&Client) -> Result<T, Error> + Send + 'static,
    ) -> Answer<T> {
        let (answer, must_ask) = answers.get(key);
        if must_ask {
            let (answers, key) = (answers.clone(), key.to_owned());
            self.questions.send(Box::new(move |line| answers.set(&key, line.call(request)))).ok();
        }
        answer
    }
}

impl Found {
    fn version(&self) -> String {
        self.script.hash.escape_ascii().to_string()
    }
}

impl Line {
    fn call<T>(&mut self, request: impl FnOnce(&Client) -> Result<T, Error>) -> Result<T, String> {
        if let Some((_, cause)) = self.outage.as_ref().filter(|(since, _)| since.elapsed() < FAILURE_LIFE) {
            return Err(cause.clone());
        }
        let client = self.client.take().map_or_else(|| Client::new((self.settings)()?), Ok);
        match client.and_then(|client| Ok((request(&client)?, client))) {
            Ok((answer, client)) => {
                self.client = Some(client);
                Ok(answer)
            }
            Err(error @ Error::Refused { .. }) => Err(error.to_string()),
            Err(error) => Err(self.outage.insert((Instant::now(), error.to_string())).1.clone()),
        }
    }
}
