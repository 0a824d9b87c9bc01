//! `review`, `rollback` and `policy`: the ways to change prod, and the rules that guard them.

pub mod arguments;
pub mod json;
pub mod text;

use argot_client::messages::{AddCommentRequest, ListReviewsRequest, Place, Review, ShowReviewRequest};
use arguments::Command;

use crate::failure::Outcome;
use crate::terminal::{hint, note, print, print_json, print_lines, print_table, scripts};

pub fn review(command: Command) -> Outcome {
    let client = crate::client()?;
    match command {
        Command::Open { title, paths, db } => {
            let number = client.open_review(&title, db.as_deref(), &paths)?.number;
            client.review_page(number).inspect(|page| hint(format_args!("Its page is {page}")));
            print(number)
        }
        Command::Update { number, title, paths } => {
            let review = client.update_review(number, title.as_deref(), &paths)?;
            print(format_args!("Review {number} is at version {}, and {}", review.version, text::status(&review)))
        }
        Command::Show { number, since, summary: summary_only, format } => {
            let (since_version, since_last_look) = (since.flatten().unwrap_or(0), since == Some(None));
            let shown =
                client.show_review(ShowReviewRequest { number, since_version, since_last_look, summary_only })?;
            if format.json { print_json(&json::shown(&shown)) } else { text::show(&shown) }
        }
        Command::List { all, waiting: waiting_for_me, format } => {
            let reviews = client.reviews(ListReviewsRequest { all, waiting_for_me, ..Default::default() })?;
            if format.json { print_json(&reviews.iter().map(json::review).collect()) } else { list(reviews) }
        }
        Command::Comment { number, text, line, old: in_base, reply } => {
            let place = line.map(|(path, line)| Place { path: path.to_string(), line, in_base });
            let request = AddCommentRequest { number, text, place, reply_to: reply.unwrap_or(0), version: 0 };
            print(client.add_comment(request)?.number)
        }
        Command::Approve { number, digest } => print(format_args!(
            "Approved version {} of review {number}",
            client.approve_review(number, digest)?.version
        )),
        Command::Reject { number, reason } => standing(&client.reject_review(number, &reason.unwrap_or_default())?),
        Command::Lift { number } => standing(&client.lift_rejection(number, None, "")?),
        Command::Dismiss { number, reviewer, reason } => {
            standing(&client.lift_rejection(number, Some(&reviewer), &reason)?)
        }
        Command::Promote { number } => print(client.promote_review(number)?.revision),
        Command::Close { number } => print(format_args!("Closed review {}", client.close_review(number)?.number)),
    }
}

pub fn roll_back(arguments::Rollback { to, paths, message, now }: arguments::Rollback) -> Outcome {
    let review = crate::client()?.roll_back(to, &paths, &message.unwrap_or_default(), now)?;
    if now {
        note(format_args!(
            "Rolled back {}; review {} must still be approved",
            scripts(review.changes.into()),
            review.number
        ));
    }
    print(if now { review.revision } else { review.number })
}

pub fn policy(arguments: arguments::Policy) -> Outcome {
    let policy = crate::client()?.policy(&arguments.of, &arguments.paths)?;
    if arguments.format.json {
        return print_json(&json::policy(&policy));
    }
    print_lines(policy.requirements.iter().map(|requirement| &requirement.summary))?;
    if !policy.rollback_users.is_empty() {
        print(format_args!("{} can roll back at once", policy.rollback_users.join(", ")))?;
    }
    policy.warnings.iter().for_each(|warning| note(&warning.rendered));
    Ok(())
}

fn list(reviews: Vec<Review>) -> Outcome {
    print_table(reviews.into_iter().map(|review| {
        [review.number.to_string(), text::state(&review), review.author, scripts(review.changes.into()), review.title]
    }))
}

fn standing(review: &Review) -> Outcome {
    print(format_args!("Review {} {}", review.number, text::status(review)))
}
