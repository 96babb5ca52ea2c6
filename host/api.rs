//! [`Host`]: the public front. It holds a [`Session`], an [`Operator`] and [`Records`], and has no policy of its own.

#[cfg(feature = "cli")]
use crate::records::Records;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::contract::{Result, Site, text};
use crate::ledger::{Ledger, Url};
use crate::operator::Operator;
use crate::operator::run::{HowToUndo, RunReview, Span};
use crate::os;
use crate::policy::{Folder, fleet, stand_in};
use crate::runtime::approval::Approval;
use crate::runtime::call::Runner;
use crate::runtime::call::reply::Call;
use crate::runtime::core::{Core, Reading};
use crate::runtime::run::Run;
use crate::runtime::session::{Answer, Caller, Session, Step, Tool, WATCH_INTERVAL};
use crate::runtime::toolset::skills::Skill;
use crate::runtime::workspace::Wish;

type Approver = Arc<dyn Fn(Approval) -> Pin<Box<dyn Future<Output = bool> + Send>> + Send + Sync>;

/// The tools that one operator's folder pins, ready to be listed and called.
///
/// A clone shares everything, and belongs to the same run. Changes that `toolpen` commands make to the folder hold
/// from the next call on. The async methods need a Tokio runtime with its time and I/O drivers enabled.
#[derive(Clone)]
pub struct Host {
    pub(crate) session: Session,
    pub(crate) operator: Operator,
    #[cfg(feature = "cli")]
    pub(crate) records: Records,
    /// What the three above are made from.
    runner: Runner,
    approver: Option<Approver>,
}

/// How to open a [`Host`]. See [`Host::options`].
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(crate) state: Option<PathBuf>,
    pub(crate) create: bool,
    pub(crate) ledger: Option<Url>,
    pub(crate) reading: Reading,
    pub(crate) sharing: Sharing,
    /// The host is only for reading, so a state that may not be written will do.
    pub(crate) only_reads: bool,
    /// The host is for pruning, so it may take the room that is held for that.
    pub(crate) prunes: bool,
}

/// The folders of one run. See [`Host::new_run_in`].
///
/// ```
/// # fn start(host: &toolpen::Host) -> Result<(), toolpen::Error> {
/// let ann = host.new_run_in("chat", &toolpen::Folders::new().mount("workspace", "/srv/users/ann"))?;
/// let bob = host.new_run_in("chat", &toolpen::Folders::new().within("users/bob"))?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Folders {
    mounts: Vec<(String, PathBuf)>,
    within: Option<String>,
}

impl Folders {
    /// The folders that the operator has bound.
    pub fn new() -> Self {
        Self::default()
    }

    /// Binds every pin's mount of this name to a folder. This can grant any folder, so never take it from a request.
    #[must_use]
    pub fn mount(mut self, name: impl Into<String>, folder: impl Into<PathBuf>) -> Self {
        self.mounts.push((name.into(), folder.into()));
        self
    }

    /// Narrows every mount to a subfolder, which must exist. Protected names are still judged from the whole mount.
    #[must_use]
    pub fn within(mut self, subfolder: impl Into<String>) -> Self {
        self.within = Some(subfolder.into());
        self
    }
}

/// What part a host takes in a fleet, if its settings name one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Sharing {
    #[default]
    Member,
    /// It looks at the fleet's ledger as that is, and sends nothing unasked.
    #[cfg(feature = "cli")]
    Passive,
    /// It joins none, as a throwaway folder does not.
    Alone,
}

impl Options {
    /// Keeps the ledger, compiled code and secrets here, and not in `TOOLPEN_STATE` or the user's data directory.
    #[must_use]
    pub fn state(mut self, folder: impl Into<PathBuf>) -> Self {
        self.state = Some(folder.into());
        self
    }

    /// Creates whichever of the operator's files are missing, as `toolpen init` does.
    #[must_use]
    pub fn create(mut self, create: bool) -> Self {
        self.create = create;
        self
    }

    /// Shares the ledger with a fleet of hosts at this PostgreSQL URL, whatever `TOOLPEN_LEDGER` or the settings say.
    #[must_use]
    pub fn ledger(mut self, url: impl Into<String>) -> Self {
        self.ledger = Some(url.into().into());
        self
    }

    /// Opens an operator's folder, and verifies every pack that it pins. A pack that fails is left out.
    pub async fn open(self, folder: impl AsRef<Path>) -> Result<Host> {
        let root = folder.as_ref().to_owned();
        os::off_thread(move || {
            let host = |folder, ledger| {
                Ok(Host::of(Runner::new(
                    Core::open(folder, ledger, self.reading)?,
                    Run::new("library", None, Wish::default())?,
                )))
            };
            // Such a host joins no fleet: what its copy of the ledger sent would fork the original's chain.
            if self.only_reads
                && let Some((folder, ledger)) = stand_in::open_if_needed(&root, self.state.as_deref())?
            {
                return host(folder, ledger);
            }
            let open = if self.create { Folder::init } else { Folder::open };
            let left_behind = self.create.then(|| Folder::left_behind(&root, self.state.as_deref())).flatten();
            let folder = open(&root, self.state.as_deref())?;
            left_behind.inspect(|note| tracing::warn!("{}", text::one_line(note)));
            let open = if self.prunes { Ledger::open_to_prune } else { Ledger::open };
            let mut ledger = open(&folder.ledger(), &folder.changes())?.following(folder.check_in()?);
            if let Some(address) = fleet::address(&folder, self.ledger)?.filter(|_| self.sharing != Sharing::Alone) {
                ledger = ledger.join(&address)?;
            }
            if self.sharing == Sharing::Member {
                ledger.follow_fleet();
            }
            host(folder, ledger)
        })
        .await
    }
}

impl Host {
    fn of(runner: Runner) -> Self {
        Self {
            session: Session::new(runner.clone()),
            #[cfg(feature = "cli")]
            records: Records::new(runner.clone()),
            operator: Operator::new(runner.clone()),
            runner,
            approver: None,
        }
    }

    /// Opens the folder that holds `toolpen.toml`.
    pub async fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Self::options().open(folder).await
    }

    /// The options for opening a folder, at their defaults.
    pub fn options() -> Options {
        Options::default()
    }

    /// This host, for a new run of the named client: one conversation of one agent.
    ///
    /// Each record names its client and run. Once a run has listed the tools, it can call only the contracts that it
    /// was shown.
    pub fn new_run(&self, client: &str) -> Result<Self> {
        self.with_run(client, None, Wish::default())
    }

    /// As [`new_run`](Self::new_run), in a workspace of its own.
    ///
    /// The run has these folders, `state` mounts that no other run has, and its own budget within its client's. Pins,
    /// promotions and compiled code are shared, so a new run is cheap.
    pub fn new_run_in(&self, client: &str, Folders { mounts, within }: &Folders) -> Result<Self> {
        let mounts = mounts.iter().map(|(name, folder)| Ok((name.parse()?, folder.clone())));
        let mounts = self.operator.bind_for_client(&mounts.collect::<Result<Vec<_>>>()?)?;
        let within = within.as_deref().map(str::parse).transpose()?;
        self.with_run(client, None, Wish { mounts, within, is_apart: true })
    }

    pub(crate) fn with_run(&self, client: &str, run: Option<&str>, wish: Wish) -> Result<Self> {
        let runner = self.runner.for_run(Run::new(client, run, wish)?);
        // A name that is taken is an error now, and not only at the first call.
        runner.run.find_workspace(&runner.core, None)?;
        Ok(Self { approver: self.approver.clone(), ..Self::of(runner) })
    }

    /// This host and run, whose calls ask `approver` where they would otherwise end as staged.
    ///
    /// On `true` the changes land and the call returns its result. On `false` they are dropped, and the call returns an
    /// error that says so. The answer must be a person's, never the model's.
    #[must_use]
    pub fn with_approver<F>(&self, approver: impl Fn(Approval) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        Self { approver: Some(Arc::new(move |approval| Box::pin(approver(approval)))), ..self.clone() }
    }

    /// This host and run, whose calls are recorded with a [W3C `traceparent`](https://www.w3.org/TR/trace-context/).
    /// One that is not valid is ignored, as that standard asks.
    #[must_use]
    pub fn with_traceparent(&self, traceparent: &str) -> Self {
        Self { approver: self.approver.clone(), ..Self::of(self.runner.with_traceparent(traceparent)) }
    }

    /// The tools that can be called now, as the model is to read them.
    pub async fn tools(&self) -> Result<Vec<Tool>> {
        self.session.blocking(|session| session.list(|all| Ok(0..all.len()))).await
    }

    /// Waits until [`tools`](Self::tools) would differ from what it last gave this run, as after a pin, a promotion or
    /// a quarantine. If it has given nothing yet, that is at once.
    pub async fn tools_changed(&self) -> Result<()> {
        while self.session.blocking(Session::is_as_last_listed).await? {
            tokio::time::sleep(WATCH_INTERVAL).await;
        }
        Ok(())
    }

    /// The skills of the pinned packs. There are none under `descriptions = "summary"`.
    pub async fn skills(&self) -> Result<Vec<Skill>> {
        self.session.blocking(Session::skills).await
    }

    /// Calls a tool in a fresh instance, and records the call.
    ///
    /// A refusal, a tool's error and a violation are each a [`Call`] with its [`Outcome`](crate::Outcome). An `Err`
    /// means that the host itself cannot work, as when the ledger cannot be written.
    ///
    /// Dropping the future cancels the call: the guest stops, and nothing lands unless landing had begun.
    pub async fn call(&self, tool: &str, arguments: Value) -> Result<Call> {
        self.call_asking(tool, arguments, Default::default()).await
    }

    /// As [`call`](Self::call), but it is cancelled when `cancelled` ends, and then still returns its record.
    pub async fn call_until(&self, tool: &str, arguments: Value, cancelled: impl Future) -> Result<Call> {
        let cancel = CancellationToken::new();
        let mut call = std::pin::pin!(self.call_asking(tool, arguments, cancel.clone()));
        tokio::select! {
            biased;
            () = async { cancelled.await; } => cancel.cancel(),
            call = &mut call => return call,
        }
        call.await
    }

    /// A call that is cancelled while it waits for the approver stays staged.
    async fn call_asking(&self, tool: &str, arguments: Value, cancel: CancellationToken) -> Result<Call> {
        let caller = Caller { listener: None, cancel, can_ask: self.approver.is_some() };
        let mut step = self.session.call(tool, arguments, &caller).await?;
        loop {
            let question = match step {
                Step::Ended(call) => return Ok(call),
                Step::Asks(question) => question,
            };
            let Some(approver) = &self.approver else { return Ok(question.unanswered()) };
            match caller.cancel.run_until_cancelled(approver(question.shown().clone())).await {
                Some(true) => step = self.session.answer(question, Answer::Approve, &caller).await?,
                Some(false) => step = self.session.answer(question, Answer::Reject, &caller).await?,
                None => return Ok(question.unanswered()),
            }
        }
    }

    /// Lands a staged call's changes, or runs a call that was held. It works once.
    ///
    /// This is a person's decision: never offer it to the model as a tool.
    pub async fn approve(&self, call: &str) -> Result<Call> {
        self.operator.approve(call.parse()?, None, Default::default()).await
    }

    /// As [`approve`](Self::approve), and allows more of the same for the rest of the call's run, for up to 24 hours.
    ///
    /// For staged changes, the run's later file changes then land without a question, but for sensitive files. For a
    /// call that is held for where it can send, the run may send there through that server. Any other call is refused
    /// with the code `not_allowable`, and still waits.
    pub async fn approve_and_allow(&self, call: &str) -> Result<Call> {
        let call = call.parse()?;
        let approval = self.blocking(move |host| host.operator.approval_offering(&call, None)).await?;
        self.operator.approve_and_allow(approval, Default::default()).await
    }

    /// Drops a staged call for good.
    pub async fn reject(&self, call: &str) -> Result<()> {
        let call = call.parse()?;
        self.blocking(move |host| host.operator.reject(&call, None)).await
    }

    /// Takes back the files that a landed call changed, unless one has changed again since.
    pub async fn undo(&self, call: &str) -> Result<()> {
        let call = call.parse()?;
        self.blocking(move |host| host.operator.undo(&call, None).map(drop)).await
    }

    /// The id of this host's run, as `toolpen runs` lists it.
    pub fn run_id(&self) -> &str {
        &self.runner.run.id
    }

    /// What waits for a person in a run: its draft and its staged changes, as one diff. None if nothing does.
    pub async fn review_run(&self, run: &str) -> Result<Option<RunReview>> {
        let run = run.to_owned();
        self.blocking(move |host| host.operator.review_run(&run)).await
    }

    /// Lands exactly the diff that was reviewed, merged with any edits made meanwhile, or fails and lands nothing.
    /// What the run has changed since the review goes on waiting.
    ///
    /// This is a person's decision: never offer it to the model as a tool.
    pub async fn approve_run(&self, review: &RunReview) -> Result<()> {
        let RunReview { run, digest, .. } = review.clone();
        self.blocking(move |host| host.operator.approve_run(&run, digest, &[]).map(drop)).await
    }

    /// Drops a run's draft, and its staged and held calls, for good.
    pub async fn reject_run(&self, run: &str) -> Result<()> {
        let run = run.to_owned();
        self.blocking(move |host| host.operator.reject_run(&run, None).map(drop)).await
    }

    /// Takes back all that a run has changed, or fails and changes nothing. With `merge`, later edits stay where they
    /// do not overlap. Without it, any later edit of a file that the run changed is an error.
    pub async fn undo_run(&self, run: &str, merge: bool) -> Result<()> {
        let (run, how) = (run.to_owned(), HowToUndo { merges: merge, ..HowToUndo::default() });
        self.blocking(move |host| host.operator.undo_run(&run, Span::All, how)?.done().map(drop)).await
    }

    /// Signs a sample pack that is built into this crate (`files`, `liar` or `web`) with a new key, trusts that key for
    /// that pack alone, and pins it with `workspace` as its folder. `web` has no folder: it keeps its sites, or gets five
    /// sites of documentation.
    pub async fn pin_sample(&self, name: &str, workspace: impl AsRef<Path>) -> Result<()> {
        self.pin_bound_sample(name.to_owned(), Some(workspace.as_ref().to_owned()), Vec::new()).await
    }

    /// Pins the sample `web` as [`pin_sample`](Self::pin_sample) does, to reach these sites and no others. Each is a URL,
    /// a pattern such as `https://*.example.com`, or `*` for any public site.
    pub async fn pin_web_sample(&self, sites: &[&str]) -> Result<()> {
        self.pin_bound_sample("web".to_owned(), None, Site::parse_all(sites.iter().copied())?).await
    }

    async fn pin_bound_sample(&self, name: String, workspace: Option<PathBuf>, sites: Vec<Site>) -> Result<()> {
        self.blocking(move |Self { operator, .. }| {
            operator.pin(operator.accept_plain(&operator.review_sample(&name, workspace, &sites, None)?)?)
        })
        .await
    }

    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let host = self.clone();
        os::off_thread(move || work(&host)).await
    }
}

impl std::fmt::Debug for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Host").field("folder", &self.operator.folder().root).finish_non_exhaustive()
    }
}
