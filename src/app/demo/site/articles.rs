//! The site's content.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub(super) type Articles = BTreeMap<u32, Article>;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Article {
    pub id: u32,
    pub title: String,
    pub body: String,
    pub status: Status,
    #[serde(default)]
    pub section: Section,
    /// Whether publishing it sent an email to the subscribers.
    #[serde(default)]
    pub emailed: bool,
    /// Counts every change, so that a request that arrived twice shows.
    pub revision: u32,
}

#[derive(Clone, Copy, Serialize, Deserialize, strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(super) enum Status {
    Draft,
    Published,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, strum::Display)]
pub(super) enum Section {
    #[default]
    News,
    Product,
    Company,
}

impl Section {
    pub const ALL: [Self; 3] = [Self::News, Self::Product, Self::Company];
}

/// The editor's forms. A field that is absent stays as it was.
#[derive(Default, Deserialize)]
pub(super) struct Edit {
    title: Option<String>,
    body: Option<String>,
    section: Option<Section>,
    /// A checkbox, which only publishing looks at.
    pub email_subscribers: Option<String>,
}

impl Article {
    pub fn apply(&mut self, edit: Edit) {
        if let Some(title) = edit.title {
            self.title = title;
        }
        if let Some(body) = edit.body {
            self.body = body;
        }
        if let Some(section) = edit.section {
            self.section = section;
        }
        self.revision = self.revision.saturating_add(1);
    }
}

pub(super) fn samples() -> serde_json::Result<Articles> {
    let samples: Vec<Article> = serde_json::from_str(include_str!("samples.json"))?;
    Ok(samples.into_iter().map(|each| (each.id, each)).collect())
}
