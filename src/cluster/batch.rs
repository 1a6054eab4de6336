//! Joins the lists that releases ask for at the same moment. For each list by label, the server goes through the whole
//! collection.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use tokio::sync::OnceCell;

use super::{ApiError, Client, Collection, View};
use crate::object::manifest::Meta;

/// Keeps the URL short.
const MOST_VALUES: usize = 50;

/// The newest batch for each collection and selector.
pub(super) type Batches = RefCell<HashMap<String, std::rc::Weak<dyn Any>>>;

type ByValue<T> = RefCell<HashMap<String, Vec<T>>>;

struct Batch<T> {
    values: RefCell<Vec<String>>,
    /// Nobody joins after that, so no answer is older than its question.
    is_sent: Cell<bool>,
    items: OnceCell<Result<ByValue<T>, ApiError>>,
}

impl Client {
    /// The objects whose label `key` has `value`. `others` is empty, or a further selector with a comma at its end.
    pub(crate) async fn labelled<T: View + 'static>(
        &self,
        collection: &Collection,
        others: &str,
        (key, value): (&str, &str),
        meta: impl Fn(&T) -> Meta,
    ) -> Result<Vec<T>, ApiError> {
        let batch = self.join::<T>(format!("{} {others}{key}", collection.path), value);
        let list = async || {
            tokio::task::yield_now().await;
            batch.is_sent.set(true);
            let selector = match &batch.values.borrow()[..] {
                [only] => format!("{others}{key}={only}"),
                all => format!("{others}{key} in ({})", all.join(",")),
            };
            let mut items = HashMap::<_, Vec<_>>::new();
            for item in self.scan(collection, &selector, Some).await? {
                items.entry(meta(&item).labels.remove(key).unwrap_or_default()).or_default().push(item);
            }
            Ok(RefCell::new(items))
        };
        let items = batch.items.get_or_init(list).await.as_ref().map_err(ApiError::clone)?;
        Ok(items.borrow_mut().remove(value).unwrap_or_default())
    }

    fn join<T: 'static>(&self, name: String, value: &str) -> Rc<Batch<T>> {
        let mut batches = self.shared.batches.borrow_mut();
        // The objects of a value are handed out once.
        let has_room = |batch: &Rc<Batch<T>>| {
            let values = batch.values.borrow();
            !batch.is_sent.get() && values.len() < MOST_VALUES && !values.iter().any(|it| it == value)
        };
        let open = batches.get(&name).and_then(|it| it.upgrade()?.downcast().ok()).filter(has_room);
        let batch = open.unwrap_or_else(|| {
            Rc::new(Batch { values: RefCell::default(), is_sent: false.into(), items: OnceCell::new() })
        });
        batch.values.borrow_mut().push(value.into());
        batches.insert(name, Rc::downgrade(&(batch.clone() as Rc<dyn Any>)));
        batch
    }
}
