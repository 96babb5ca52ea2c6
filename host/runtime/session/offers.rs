//! The prompts and resources of pinned servers: listing them, and the calls that get and read them.

use serde_json::{Value, json};

use super::{Caller, Session, Step};
use crate::contract::{Code, Digest, Failure, Result, content, served, text};
use crate::review::render::{self, offers};
use crate::runtime::call::relayed;
use crate::runtime::call::requested::{Order, Reason};
use crate::runtime::toolset::Toolset;
use crate::runtime::toolset::pinned::PinnedTool;

/// What a client may list beside the tools and the skills, each as MCP has it.
#[derive(Default)]
pub(crate) struct Offers {
    pub(crate) prompts: Vec<Value>,
    pub(crate) resources: Vec<Value>,
    pub(crate) templates: Vec<Value>,
}

/// Who reads a URI.
pub(crate) enum Reading {
    /// The name of the one tool that does.
    By(String),
    Refused(Failure),
}

impl Offers {
    /// Adds each list that is not empty to a JSON object.
    pub(crate) fn add_to(self, json: &mut Value) {
        let lists = [("prompts", self.prompts), ("resources", self.resources), ("resource_templates", self.templates)];
        for (key, more) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
            json[key] = json[key].as_array().into_iter().flatten().cloned().chain(more).collect();
        }
    }
}

impl Session {
    /// The offers for a client. That this run was shown them goes on record.
    pub(crate) fn offers(&self) -> Result<Offers> {
        let toolset = self.0.core.toolset()?;
        let offers = self.offers_of(&toolset)?;
        if [&offers.prompts, &offers.resources, &offers.templates].iter().any(|list| !list.is_empty()) {
            self.note_shown(&toolset)?;
        }
        Ok(offers)
    }

    /// The offers as they would be listed now. This does not go on record.
    pub(crate) fn preview_offers(&self) -> Result<Offers> {
        self.offers_of(&*self.0.core.toolset()?)
    }

    /// The first part differs from one moment to the next if a client should list the prompts again, and the second if
    /// it should list the servers' resources again.
    pub(crate) fn offers_outline(&self) -> Result<[Vec<(Digest, Digest)>; 2]> {
        let (toolset, mut outline) = (self.0.core.toolset()?, [Vec::new(), Vec::new()]);
        for tool in self.relayed(&toolset)? {
            let rendered = Digest::of(tool.listing.to_string());
            outline[usize::from(tool.resources().is_some())].push((tool.subject.digest, rendered));
        }
        Ok(outline)
    }

    fn relayed<'a>(&self, toolset: &'a Toolset) -> Result<Vec<&'a PinnedTool>> {
        // A prompt is all its author's prose, as a skill is.
        let is_served = |tool: &PinnedTool| match tool.resources() {
            Some(resources) => !resources.is_empty(),
            None => tool.is_relayed() && render::serves_skills(toolset.settings.descriptions),
        };
        let usable = toolset.tools.iter().any(|tool| is_served(tool)).then(|| self.usable(toolset)).transpose()?;
        Ok(usable.into_iter().flatten().map(|(tool, _)| tool).filter(|tool| is_served(tool)).collect())
    }

    fn offers_of(&self, toolset: &Toolset) -> Result<Offers> {
        let (run, mut all) = (&self.0.run, Offers::default());
        let readers: Vec<&PinnedTool> = relayed::readers_of(run, toolset).collect();
        for tool in self.relayed(toolset)? {
            all.prompts.extend(tool.prompt().map(|name| offers::prompt(&name, &tool.listing)));
            let others = || readers.iter().filter(|other| other.name() != tool.name());
            for mut listed in tool.resources().into_iter().flat_map(|it| it.listing(toolset.settings.descriptions)) {
                let uri = offers::address(&listed).to_owned();
                let (key, list, is_shared) = if listed.get("uri").is_some() {
                    ("uri", &mut all.resources, others().any(|other| other.claims(run, &uri)))
                } else {
                    let mut others = others().filter_map(|other| other.resources());
                    ("uriTemplate", &mut all.templates, others.any(|other| other.shares_scheme_with(&uri)))
                };
                if is_shared || content::qualifier(&uri).is_some() {
                    listed[key] = content::qualified(&tool.pack.pin.name, &uri).into();
                }
                list.push(listed);
            }
        }
        Ok(all)
    }

    /// The name of the tool that reads a URI, or why there is not just one.
    pub(crate) fn reader_for(&self, asked: &str) -> Result<Reading> {
        let (core, run, toolset) = (&self.0.core, &self.0.run, self.0.core.toolset()?);
        let readers: Vec<&PinnedTool> = relayed::readers_of(run, &toolset).collect();
        let (uri, named) = (content::served_uri(asked), content::qualifier(asked).map(|(server, _)| server));
        let is_meant = |reader: &&PinnedTool| match named {
            Some(server) => *reader.pack.pin.name == *server,
            None => reader.claims(run, &uri),
        };
        let mut meant: Vec<&PinnedTool> = readers.iter().copied().filter(is_meant).collect();
        if meant.is_empty() {
            for reader in readers {
                meant.extend(reader.has_linked(core, run, &uri)?.then_some(reader));
            }
        }
        let shown = text::cut(&uri, 200);
        let message = match &meant[..] {
            [reader] => return Ok(Reading::By(reader.name().to_owned())),
            [] => format!("no resource is served at `{shown}`: list the resources again"),
            several => {
                let choices = several.iter().map(|reader| content::qualified(&reader.pack.pin.name, &shown));
                format!("several servers have that URI: read `{}`", choices.collect::<Vec<_>>().join("` or `"))
            }
        };
        Ok(Reading::Refused(Failure::new(Code::UnknownResource, message)))
    }

    /// The name of the tool that stands for a prompt.
    pub(crate) fn tool_for_prompt(prompt: &str) -> String {
        served::tool_of_prompt(prompt)
    }

    /// Calls a reader or a prompt's tool, for a client that has asked for the resource or the prompt.
    pub(crate) async fn relay(&self, tool: &str, arguments: Value, caller: &Caller) -> Result<Step> {
        let mut order = Order::new(tool, arguments, Reason::Client);
        order.listener = caller.listener.clone();
        self.step(self.0.perform(order, caller.cancel.clone()).await?, caller).await
    }
}

impl super::Call {
    /// The result of a reader's call, as `resources/read` has its `contents`.
    pub(crate) fn contents(&self) -> Value {
        self.content().into_iter().filter_map(|mut block| Some(block.get_mut("resource")?.take())).collect()
    }

    /// The result of a prompt's call, as `prompts/get` has its `messages`.
    pub(crate) fn messages(&self) -> Vec<Value> {
        let list = |key: &str| self.result().and_then(|result| result[key].as_array()).into_iter().flatten();
        list("roles").zip(list("content")).map(|(role, block)| json!({"role": role, "content": block})).collect()
    }
}
