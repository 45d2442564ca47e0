//! The OpenAPI document against what the server really answers.

use quartzite::{Enqueue, Outcome, Queue, RunId, Scope};
use serde_json::{Map, Value, json};

use crate::support::{Site, TOKEN};

/// A valid request for one documented operation.
pub struct Operation {
    pub method: String,
    pub path: String,
    pub body: String,
    description: Value,
}

/// Every operation, aimed at the job and trigger `g.n`, at the default queue and at this run.
pub fn operations(site: &Site, run: RunId) -> Vec<Operation> {
    let document = site.get("/api/openapi.json").ok().json();
    let mut operations = Vec::new();
    for (template, item) in document["paths"].as_object().unwrap() {
        for (method, description) in item.as_object().unwrap() {
            let path = (template
                .replace("/queues/{name}", "/queues/default")
                .replace("{group}", "g")
                .replace("{name}", "n"))
            .replace("{id}", &run.to_string())
            .replace("/preview", "/preview?schedule=@daily");
            let body = match description["operationId"].as_str().unwrap() {
                "setSchedule" => json!({ "schedule": "@yearly" }),
                "pauseSelection" | "resumeSelection" => {
                    json!({ "triggers": [{ "group": "g", "name": "n" }] })
                }
                _ => json!({}),
            };
            let (method, description) = (method.to_uppercase(), description.clone());
            operations.push(Operation { method, path, body: body.to_string(), description });
        }
    }
    operations
}

fn resolve<'a>(document: &'a Value, item: &'a Value) -> &'a Value {
    item["$ref"].as_str().map_or(item, |path| document.pointer(&path[1..]).unwrap())
}

/// Checks the part of JSON Schema that the document uses, and that no field is left undescribed.
fn check(document: &Value, schema: &Value, value: &Value, at: &str) {
    let schema = resolve(document, schema);
    if let Some(choices) = schema["anyOf"].as_array() {
        return check(document, &choices[usize::from(value.is_null())], value, at);
    }
    if let Some(parts) = schema["allOf"].as_array() {
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for part in parts.iter().map(|part| resolve(document, part)) {
            properties.extend(part["properties"].as_object().unwrap().clone());
            required.extend(part["required"].as_array().unwrap().clone());
        }
        let merged = json!({ "type": "object", "properties": properties, "required": required });
        return check(document, &merged, value, at);
    }
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    assert!(schema["type"].to_string().contains(kind), "{at} is {value}");
    assert!(schema["enum"].as_array().is_none_or(|words| words.contains(value)), "{at} is {value}");
    for item in value.as_array().into_iter().flatten() {
        check(document, &schema["items"], item, at);
    }
    if let (Some(fields), Some(properties)) = (value.as_object(), schema["properties"].as_object())
    {
        for name in schema["required"].as_array().unwrap() {
            assert!(fields.contains_key(name.as_str().unwrap()), "{at} lacks {name}");
        }
        for (name, field) in fields {
            let property = properties.get(name).unwrap_or_else(|| panic!("{at} has {name}"));
            check(document, property, field, &format!("{at} {name}"));
        }
    }
}

#[test]
fn every_documented_operation_answers_in_its_documented_shape() {
    let site = Site::new();
    site.add(("g", "n"), "wait");
    site.add("broken", "fail");
    let scheduler = site.start();
    let ended = site.run("broken", Outcome::Failed).run_id;
    site.store.pause(Scope::trigger_group("g")).unwrap();
    site.store.store_queue(Queue::new("q").max_running(1).rate("5/s").unwrap()).unwrap();
    site.store.pause(Scope::queue("q")).unwrap();
    site.store.enqueue(Enqueue::new("broken").queue("q")).unwrap();
    let document = site.get("/api/openapi.json").json();
    let count = operations(&site, RunId(0)).len();
    for index in 0..count {
        site.store.interrupt_job(("g", "n")).unwrap();
        // The run is pending or running, whichever; both can be shown and stopped.
        let firing = site.store.fire_trigger(("g", "n")).unwrap();
        let run = site.wait_for_run(quartzite::RunQuery::new().firing(firing));
        let repeats = operations(&site, ended)[index].path.ends_with("/rerun");
        let id = if repeats { ended } else { run.run_id };
        let Operation { method, path, body, description } = &operations(&site, id)[index];
        let reply = site.send_as(TOKEN, method, path, body).ok();
        let media = reply.header("content-type").split(';').next().unwrap();
        let schema = &description["responses"]["200"]["content"][media]["schema"];
        let value = if media == "text/plain" { json!(reply.text) } else { reply.json() };
        check(&document, schema, &value, path);
    }
    scheduler.shutdown_with(quartzite::Shutdown::new().grace(std::time::Duration::ZERO));
}

#[test]
fn every_kind_of_problem_is_documented() {
    let document = Site::new().get("/api/openapi.json").json();
    let problem = &document["components"]["schemas"]["Status"]["properties"]["problems"]["items"];
    assert_eq!(problem["properties"]["kind"]["enum"], json!(quartzite::ProblemKind::ALL));
}

#[test]
fn every_documented_query_parameter_is_understood() {
    let site = Site::new();
    site.add(("g", "n"), "pass");
    let document = site.get("/api/openapi.json").json();
    for Operation { path, description, .. } in operations(&site, RunId(1)) {
        let parameters = description["parameters"].as_array().into_iter().flatten();
        let parameters = parameters.map(|parameter| resolve(&document, parameter));
        for optional in parameters.filter(|parameter| parameter["required"] != true) {
            let joint = if path.contains('?') { '&' } else { '?' };
            site.get(&format!("{path}{joint}{}=", optional["name"].as_str().unwrap())).ok();
        }
    }
}
